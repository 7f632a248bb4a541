# Makes /opt/harness/python start a Python that can run the guest. The image's own comes first,
# because the guest protects the packages of the Python that runs it.
set -e

find_python() {
    for name in python3 /usr/bin/python3 python3.13 python3.12 python3.11 python3.10; do
        if "$name" -c 'import ctypes, json, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null
        then
            command -v "$name"
            return
        fi
    done
    return 1
}

if ! { command -v bash && find_python; } >/dev/null; then
    if command -v apt-get; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends bash python3
    elif command -v apk; then
        apk add --no-cache bash python3
    elif command -v dnf; then
        dnf install -y bash python3.11 || dnf install -y bash python3
    fi
fi
if ! python=$(find_python); then
    echo "The image has no Python 3.10 or later, which the harness needs, and offers none." >&2
    exit 1
fi
printf '#!/bin/sh\nexec "%s" "$@"\n' "$python" >/opt/harness/python
chmod 755 /opt/harness /opt/harness/python
rm -f /opt/harness/adapt.sh /etc/harness-build-ca.crt
