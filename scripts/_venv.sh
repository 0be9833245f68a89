# Sourced by scripts/repro and scripts/test, with $root set. Everything here writes to stderr.

venv=$root/.venv

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python python3.1{4,3,2,1,0}}; do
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

# uv is several times faster. It does not read pip's settings, so it is fetched only where they name no server.
with_uv_or_pip() {
    local uv
    if ! uv=$(command -v uv); then
        with_pip uv || return
        "$venv/bin/python" -I -m pip config list | grep -Eq '\.(index-url|no-index|proxy)=' || uv=$venv/bin/uv
    fi
    if [ -z "$uv" ] || ! UV_SYSTEM_CERTS=1 "$uv" pip install --quiet --python "$venv/bin/python" "$@" 2>/dev/null; then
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
