# STORE SECONDS FOLDER COMMAND...: start a service while its image is built, so that uv fills its
# cache. It fails only if uv cannot install.
store=$1 seconds=$2
mkdir -p "$store" /tmp/harness-stop "$3" && cd "$3" || exit
shift 3
# The server itself is not wanted, so every Python ends at once, unless it builds a package.
cat >/tmp/harness-stop/sitecustomize.py <<'END'
import os
with open("/proc/self/cmdline", "rb") as file:
    if b" as backend" not in file.read():
        os._exit(0)
os.environ.pop("PYTHONPATH", None)
END
PYTHONPATH=/tmp/harness-stop UV_COMPILE_BYTECODE=0 timeout -k 5 "$seconds" "$@" \
    </dev/null >/tmp/harness-rehearsal.log 2>&1
chmod -R a+rwX "$store"
signs='No solution found|Failed to (download|fetch|build|install|prepare)|No interpreter found'
if grep -A4 -E "^ *(error:|×) ($signs)" /tmp/harness-rehearsal.log; then
    echo "The service cannot install what it needs."
    exit 1
fi
