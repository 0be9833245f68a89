# Sourced by scripts/repro and scripts/test, with $root set. Everything here writes to stderr.

venv=$root/.venv

find_python() {
    local candidate candidates=(python3 python python3.1{4,3,2,1,0})
    [ -z "${PYTHON:-}" ] || candidates=("$PYTHON")
    for candidate in "${candidates[@]}"; do
        if "$candidate" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "error: repro needs Python 3.10 or newer; install one, or name it in \$PYTHON" >&2
    return 3
}

with_pip() {
    [ -x "$venv/bin/pip" ] || "$venv/bin/python" -I -m ensurepip --default-pip >/dev/null || return
    # Compiling every module ahead takes longer than compiling the few that are imported.
    "$venv/bin/python" -I -m pip install --quiet --no-compile "$@"
}

# The venv has a pip only if one was needed. grep reads to the end, as a closed pipe would count as a no.
pip_names_a_server() {
    { "$venv/bin/python" -I -m pip config list || "$(find_python)" -m pip config list; } 2>/dev/null |
        grep -E '\.(index-url|no-index|proxy)=' >/dev/null
}

with_uv() {
    local uv=$1
    shift
    [ -w "${XDG_CACHE_HOME:-${HOME:-}}" ] || set -- --no-cache "$@"
    UV_SYSTEM_CERTS=1 "$uv" pip install --quiet --python "$venv/bin/python" "$@" 2>/dev/null
}

# uv is several times faster. It does not read pip's settings, so it is used only where they name no server.
with_uv_or_pip() {
    local uv
    if ! uv=$(command -v uv); then
        with_pip uv || return
        uv=$venv/bin/uv
    fi
    if pip_names_a_server || ! with_uv "$uv" "$@"; then
        with_pip "$@"
    fi
}

# Usage: ensure_installed STAMP INSTALLER ARGUMENT...
# Installs once, and again when pyproject.toml or the arguments change or the checkout moves.
ensure_installed() {
    local stamp=$venv/.installed-$1 wanted python
    shift
    wanted=$(echo "$root $*" | cat - "$root/pyproject.toml" | cksum)
    if [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    echo "Setting up $venv (first use only)..." >&2
    if [ ! -x "$venv/bin/python" ] || [ "$(cat "$venv/.root" 2>/dev/null)" != "$root" ]; then
        python=$(find_python) || exit
        "$python" -I -m venv --clear --without-pip "$venv" >&2 || exit 3
        echo "$root" >"$venv/.root"
    fi
    if ! (cd "$root" && "$@" </dev/null >&2); then
        echo "error: pip could not install repro's dependencies; check the network, then run this again" >&2
        exit 3
    fi
    echo "$wanted" >"$stamp"
}
