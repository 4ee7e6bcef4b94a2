#!/bin/sh
# Installs what a build needs: any missing system packages, then the tools, in a virtual environment.
set -eu
venv=$1
python=${PYTHON:-python3}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "tilework needs Python 3.11 or later; name one with PYTHON=..." >&2
    exit 1
fi

debian='' fedora=''
need() { debian="$debian $1" fedora="$fedora $2"; }
command -v "${CXX:-c++}" >/dev/null || need g++ gcc-c++
echo '#include <zlib.h>' | "${CC:-cc}" -E - >/dev/null 2>&1 || need zlib1g-dev zlib-devel
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
[ -f "$headers/Python.h" ] || need python3-dev python3-devel
"$python" -c 'import ensurepip' 2>/dev/null || need python3-venv python3-pip

if [ -n "$debian" ]; then
    [ "$(id -u)" = 0 ] && sudo='' || sudo=sudo
    if command -v apt-get >/dev/null; then
        echo "Installing$debian"
        $sudo apt-get update -qq
        $sudo apt-get install -y -qq $debian
    elif command -v dnf >/dev/null; then
        echo "Installing$fedora"
        $sudo dnf install -y -q $fedora
    else
        echo "Please install what Debian calls$debian, and run this again." >&2
        exit 1
    fi
fi

"$python" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r requirements/build.txt
