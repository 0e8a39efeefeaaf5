"""Mail as HTML that runs nothing and loads nothing, for the portal and for exports."""

from collections.abc import Callable, Mapping
from functools import cache
from html import escape
from typing import Any

import nh3
from markdown_it import MarkdownIt
from mdit_py_plugins.tasklists import tasklists_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

# Past these, text is shown plain: parsers are slow on some inputs, and mail is anyone's input.
RENDERED_CHARS = 60_000
HIGHLIGHTED_CHARS = 8_000

_TAGS = {
    *[
        "p",
        "br",
        "hr",
        "a",
        "em",
        "strong",
        "s",
        "code",
        "pre",
        "span",
        "blockquote",
        "ul",
        "ol",
        "li",
        "input",
        "img",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    ],
    *(f"h{n}" for n in range(1, 7)),
}
_ATTRIBUTES = {
    "a": {"href", "title"},
    "span": {"class"},
    "ol": {"start"},
    "img": {"src", "alt"},
    "input": {"checked"},
}
_FORCED = {"input": {"type": "checkbox", "disabled": "", "aria-label": "task"}, "pre": {"tabindex": "0"}}


def _highlight(code: str, language: str, attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language) if len(code) <= HIGHLIGHTED_CHARS else None
    except ClassNotFound:
        return ""
    return highlight(code, lexer, HtmlFormatter(nowrap=True)) if lexer else ""


def _image(renderer: Any, tokens: Any, index: int, options: Any, images: Mapping[str, str]) -> str:
    source, text = tokens[index].attrs["src"], escape(tokens[index].content)
    if source in images:
        return f'<img src="{escape(images[source])}" alt="{text}">'
    return f'<a href="{escape(source)}">[image: {text or "not loaded"}]</a>'


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("gfm-like", {"html": False, "breaks": True, "highlight": _highlight}).use(
        tasklists_plugin
    )
    if parser.linkify:
        parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # or `cart.py` would be a link
    parser.add_render_rule("image", _image)
    return parser


def _only_full_links(tag: str, attribute: str, value: str) -> str | None:
    """A relative link would point into the portal, where the sender has no business steering a click."""
    return (
        None
        if attribute == "href" and not value.lower().startswith(("http://", "https://", "mailto:"))
        else value
    )


def to_html(
    text: str, images: Mapping[str, str] | None = None, clean_text: Callable[[str], str] = str
) -> str:
    """`images` maps the source of a Markdown image that came attached to where it is now."""
    tokens = _parser().parse(text[:RENDERED_CHARS])
    for token in (inner for block in tokens for inner in block.children or []):
        token.content = clean_text(token.content)
        token.attrs = {name: clean_text(str(value)) for name, value in token.attrs.items()}
    html = _parser().renderer.render(tokens, _parser().options, dict(images or {}))
    html += f"<pre>{escape(text[RENDERED_CHARS:])}</pre>" if text[RENDERED_CHARS:] else ""
    return nh3.clean(
        html,
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        attribute_filter=_only_full_links,
        set_tag_attribute_values=_FORCED,
    )
