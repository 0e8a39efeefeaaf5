# Sourced by the other scripts, with $root set. Leaves the locked environment in .venv, and `uv` on PATH.

python=
for candidate in "${PYTHON:-}" python3 python3.14 python3.13 python3.12 python3.11 python; do
    if [ -n "$candidate" ] && "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$("$candidate" -c 'import sys; print(sys.executable)')
        break
    fi
done
if [ -z "$python" ]; then
    echo "AgentMail needs Python 3.11 or newer. Install it, or set PYTHON to its path." >&2
    exit 1
fi

if ! command -v uv >/dev/null 2>&1; then
    if [ ! -x "$root/.uv/bin/uv" ]; then
        echo "Fetching uv into .uv/ ..." >&2
        "$python" -m venv "$root/.uv"
        "$root/.uv/bin/python" -m pip install --quiet --disable-pip-version-check uv
    fi
    PATH="$PATH:$root/.uv/bin"
fi

install_locked() {
    [ -x "$root/.venv/bin/python" ] || echo "Installing dependencies into .venv/ ..." >&2
    # An environment that is there keeps its Python, unless PYTHON asks for another.
    [ -x "$root/.venv/bin/python" ] && [ -z "${PYTHON:-}" ] && python="$root/.venv/bin/python"
    VIRTUAL_ENV= UV_PROJECT_ENVIRONMENT="$root/.venv" uv sync --quiet --frozen --compile-bytecode \
        --project "$root" --python "$python" "$@"
    # Hooks start on every tool call, and must not compile each time where Python writes no bytecode.
    (cd "$root" && .venv/bin/python -m compileall -q agentmail atc contacts mailbox reservations)
}
