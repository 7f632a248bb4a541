# rehearse.sh SCRIPT SECONDS LINE: run a task's script while its image is built, so that
# installers.sh keeps what it installs. It fails only if an install does.
script=$1 seconds=$2 line=$3
# Nothing after the last install need run. That is on LINE, and ends where the syntax is whole.
while ((line && line < $(wc -l <"$script"))); do
    start=$(head -n "$line" "$script")
    if [[ $start != *'\' && ! $(bash -n <<<"$start" 2>&1) ]]; then
        printf '%s\n' "$start" >"$script"
        break
    fi
    ((line++))
done
export PYTEST_ADDOPTS=--help # nor need the tests themselves
source "${script%/*}/.variables"
export HARNESS_ONLINE=1 HARNESS_FAILED=/tmp/harness-failed DEBIAN_FRONTEND=noninteractive
mkdir -p "$HARNESS_STORE" "$HARNESS_FAILED"
# pip is also called by its path, through sudo, and by other programs. Each call logs here.
mkdir -p /etc/xdg/pip && printf '[global]\nlog = /tmp/harness-pip.log\n' >/etc/xdg/pip/pip.conf
install -m 666 /dev/null /tmp/harness-pip.log
# With no work to grade, a script may give up before its last install.
timeout -k 5 "$seconds" bash -c 'exit() { :; }; trap "set +eu" DEBUG; set -T; source "$0"' \
    "$script" </dev/null >/tmp/harness-rehearsal.log 2>&1
# A solution's last install may be the `uv run` that does all its work.
if [[ $? == @(124|137) && $script == /tests/* ]]; then
    echo "it took over $seconds s" >"$HARNESS_FAILED/time"
fi
rm /etc/xdg/pip/pip.conf
fetched='s,^\S+ +(Downloading|Using cached) (\S*/)?([^/ ]+\.(whl|tar\.gz|zip))( .*)?$,\3,p'
pip=$(sed -nE 's,.* Using pip \S+ from (/.*/pip) \(python.*,\1,p' /tmp/harness-pip.log | head -n 1)
[[ -e $pip ]] || pip=-mpip
parts='^(.+)-([0-9][^-]*)(-.*-.*-.*\.whl|\.tar\.gz|\.zip)$'
for file in $(sed -nE "$fetched" /tmp/harness-pip.log | sort -u); do
    [[ ! -e $HARNESS_STORE/wheels/$file && $file =~ $parts ]] &&
        /opt/harness/python "$pip" wheel -q --no-deps -w "$HARNESS_STORE/wheels" \
            "${BASH_REMATCH[1]}==${BASH_REMATCH[2]}"
done
chmod -R a+rwX "$HARNESS_STORE"
[[ $script != /tests/* ]] || chmod -R go-w "$HARNESS_STORE"
if compgen -G "$HARNESS_FAILED/*" >/dev/null; then
    echo "$script cannot install what it needs: $(cat "$HARNESS_FAILED"/* | tr '\n' ' ')"
    exit 1
fi
