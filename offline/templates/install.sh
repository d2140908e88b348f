#!/bin/sh
here=$(dirname "$0")
for python in python@PYTHON@ python3 python /usr/local/bin/python@PYTHON@ /opt/homebrew/bin/python@PYTHON@; do
    if "$python" -I "$here/setup/install.py" --fits >/dev/null 2>&1; then
        exec "$python" -I "$here/setup/install.py"
    fi
done
cat "$here/setup/no-python.txt" >&2
exit 1
