"""Recognising images, and turning them to WebP."""

import io
import threading
import warnings
from dataclasses import dataclass

from agentmail.mailbox.kernel import limits
from agentmail.mailbox.kernel.errors import TooLarge, quoted

# Other formats stay plain files: some of Pillow's readers start outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_WEBP_SIDE = 16_383
_one_at_a_time = threading.Lock()  # the largest takes some 600 MB to convert


@dataclass(frozen=True)
class Picture:
    data: bytes
    media_type: str
    width: int
    height: int


def picture_of(name: str, data: bytes, *, convert: bool) -> Picture | None:
    """None for what is no image, or a broken one."""
    from PIL import Image, ImageOps

    too_large = TooLarge(
        "TOO_LARGE",
        f"{quoted(name)} has over {limits.IMAGE_PIXELS // 10**6} megapixels. Scale it down.",
        name=name,
    )
    try:
        with (
            _one_at_a_time,
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise too_large
            image.load()
            kind = "JPEG" if image.format == "MPO" else image.format or ""
            moves = kind != "JPEG" and getattr(image, "is_animated", False)
            if not convert or moves or max(image.size) > _WEBP_SIDE:
                return Picture(data, Image.MIME[kind], *image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # sixteen bits of grey, which a plain conversion would clip
                upright = upright.convert("I").point(lambda value: value * (1 / 256))
            plain = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
            plain.info.clear()
            # Screenshots keep their sharp text, unless that takes more room than the limit.
            for lossless in (False,) if kind == "JPEG" else (True, False):
                plain.save(
                    encoded := io.BytesIO(),
                    "WEBP",
                    lossless=lossless,
                    quality=30 if lossless else 85,
                    method=2,
                )
                if encoded.tell() <= limits.ATTACHMENT_BYTES:
                    break
            return Picture(encoded.getvalue(), "image/webp", *plain.size)
    except Image.DecompressionBombError:
        raise too_large from None
    except TooLarge:
        raise
    except Exception:  # a damaged file can raise nearly anything inside a decoder
        return None
