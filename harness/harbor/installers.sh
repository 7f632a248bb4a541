# Bash functions that stand in for the commands in $HARNESS_INSTALLERS.
#
# With $HARNESS_ONLINE, while an image is built, they install for real and keep the packages in
# $HARNESS_STORE. Otherwise they install from there. An install that fails leaves a file in
# $HARNESS_FAILED, which a later success with the same packages removes.

_harness_outcome() { # STATUS LOG ARGUMENT...
    local status=$1 log=$2 word names=
    shift 2
    for word; do [[ $word == -* ]] || names+="$word "; done
    local note=${HARNESS_FAILED:-/nonexistent}/$(cksum <<<"$names" | tr ' ' -)
    if ((status == 0)); then
        rm -f "$note"
    elif [[ -n $HARNESS_FAILED ]]; then
        { echo "$names:"; grep . "$log" | grep -v 'Ignored the following' |
            sed 's/ (from versions:.*//' | tail -n 3 | cut -c-200; } >"$note"
    fi
    rm -f "$log"
    return "$status"
}

_harness_has_debs() {
    local name
    for name; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "${name%%=*}" 2>/dev/null) == installed ]] ||
            return
    done
}

_harness_apt() (
    set +eux
    store=$HARNESS_STORE/debs verb= names=()
    for word; do
        case $word in -* | *::*) ;; *) [[ $verb ]] && names+=("$word") || verb=$word ;; esac
    done
    [[ $verb != update ]] || return 0
    [[ $verb == install ]] || exec apt-get "$@"
    log=$(mktemp)
    export DEBIAN_FRONTEND=noninteractive
    if _harness_has_debs "${names[@]}"; then
        true
    elif [[ $HARNESS_ONLINE ]]; then
        mkdir -p "$store/partial"
        command apt-get update && command apt-get -y -o "Dir::Cache::archives=$store" \
            -o APT::Keep-Downloaded-Packages=true "$@" && printf '%s\n' "${names[@]}" >>"$store/names"
    elif missing=$(printf '%s\n' "${names[@]}" | grep -vxFf "$store/names" 2>&1); [[ $? == 1 ]] ||
        _harness_has_debs $missing; then
        # Twice, since dpkg alone does not order the packages that others need in order to unpack.
        ! compgen -G "$store/*.deb" || dpkg -Ei "$store"/*.deb || dpkg -Ei "$store"/*.deb
    else
        echo "E: There is no network, and these packages were not prepared: ${names[*]}"
        false
    fi >"$log" 2>&1
    status=$?
    ((status == 0)) || cat "$log" >&2
    _harness_outcome "$status" "$log" apt "${names[@]}"
)

_harness_through() { # sudo or env, and its arguments: apt is run by a bash that has these functions
    local words=("$1")
    shift
    while [[ ${1-} =~ ^(-.*|.*=.*|env|root)$ ]]; do words+=("$1") && shift; done
    if [[ ${1-} =~ ^(/usr/bin/)?apt(-get)?$ ]]; then
        words+=(env "BASH_ENV=$BASH_ENV" "HARNESS_INSTALLERS=apt" "HARNESS_STORE=$HARNESS_STORE")
        words+=("HARNESS_ONLINE=${HARNESS_ONLINE-}" "HARNESS_FAILED=${HARNESS_FAILED-}")
        words+=(bash -c '_harness_apt "$@"')
    fi
    command "${words[@]}" "$@"
}

_harness_pip() ( # the command that starts pip, "--", and its arguments
    set +eux
    pip=() indexes=() own= last=
    while [[ $1 != -- ]]; do pip+=("$1") && shift; done
    shift
    [[ " $* " == *" install "* ]] || exec "${pip[@]}" "$@"
    for word; do # what comes from the agent's work or its server is no dependency
        case $word in . | ./* | ../* | *//localhost* | *//127.0.0.1*) own=1 ;; /tests/*) ;; /*) own=1 ;; esac
        case $last in -r | --requirement) [[ $word == /tests/* ]] || own=1 ;; esac
        case $last in -i | -f | --*index-url | --find-links) indexes+=("$last" "$word") ;; esac
        last=$word
    done
    store=$HARNESS_STORE/wheels log=$(mktemp)
    if [[ $HARNESS_ONLINE ]]; then
        before=$(command "${pip[@]}" list --format=freeze 2>/dev/null)
        command "${pip[@]}" "$@" 2>"$log" && {
            new=$(command "${pip[@]}" list --format=freeze 2>/dev/null | grep -vxF "$before")
            for name in ${own:+$new}; do command "${pip[@]}" wheel --no-deps -w "$store" "$name"; done
            [[ $own || ! $new ]] ||
                command "${pip[@]}" wheel --no-deps -w "$store" "${indexes[@]}" $new 2>"$log"
        }
    elif [[ " $* " == *//localhost* || " $* " == *//127.0.0.1* ]]; then
        command "${pip[@]}" "$@" 2>"$log"
    else
        PIP_NO_INDEX=1 PIP_FIND_LINKS=$store command "${pip[@]}" "$@" 2>"$log"
    fi
    status=$?
    cat "$log" >&2
    [[ ! $own ]] || HARNESS_FAILED=
    _harness_outcome "$status" "$log" pip "$@"
)

_harness_python() {
    if [[ ${2-} == -m && ${3-} == pip ]]; then
        _harness_pip "$1" -m pip -- "${@:4}"
    else
        command "$@"
    fi
}

_harness_uv() (
    set +eux
    words=("/opt/harness/bin/$1")
    shift
    while (($#)); do # where the Python that it names cannot be had, the image's own serves
        if [[ ($1 == -p || $1 == --python) && $2 =~ ^(python)?3[.0-9]*$ ]] &&
            ! /opt/harness/bin/uv python find --no-project "$2" &>/dev/null &&
            ! { [[ $HARNESS_ONLINE && $UV_PYTHON_DOWNLOADS != never ]] &&
                /opt/harness/bin/uv python install "$2" &>/dev/null; }; then
            shift
        else
            words+=("$1")
        fi
        shift
    done
    log=$(mktemp)
    "${words[@]}" 2>"$log"
    status=$?
    cat "$log" >&2
    # Its status is mostly that of the program that it ran.
    signs='No solution found|Failed to (download|fetch|build|install|prepare)|No interpreter found'
    ((status != 0)) && grep -qE "^ *(error:|×) ($signs)" "$log"
    _harness_outcome $((!$?)) "$log" uv "${words[@]:1}"
    return "$status"
)

_harness_download() { # uv's installer only has to put the prepared uv in its place
    [[ $* == *astral.sh/uv* ]] || { command "$@"; return; }
    echo 'to=${UV_INSTALL_DIR:-$HOME/.local/bin}; mkdir -p "$to" && rm -rf "$to/env" &&
ln -sfn /opt/harness/bin/uv /opt/harness/bin/uvx "$to" &&
echo "export PATH=\"$to:\$PATH\"" >"$to/env"'
}

for _harness_name in $HARNESS_INSTALLERS; do
    case $_harness_name in
    apt*)
        eval "function $_harness_name { _harness_apt \"\$@\"; }
            function /usr/bin/$_harness_name { _harness_apt \"\$@\"; }"
        env() { _harness_through env "$@"; }
        ! type -P sudo >/dev/null || sudo() { _harness_through sudo "$@"; }
        ;;
    pip*) eval "$_harness_name() { _harness_pip $_harness_name -- \"\$@\"; }" ;;
    python*) eval "$_harness_name() { _harness_python $_harness_name \"\$@\"; }" ;;
    curl | wget) eval "$_harness_name() { _harness_download $_harness_name \"\$@\"; }" ;;
    uv*)
        eval "$_harness_name() { _harness_uv $_harness_name \"\$@\"; }"
        export UV_CACHE_DIR=$HARNESS_STORE/uv UV_PYTHON_INSTALL_DIR=$HARNESS_STORE/pythons
        export UV_NO_CONFIG=1 UV_LINK_MODE=copy
        [[ ${HARNESS_ONLINE-} ]] || export UV_OFFLINE=1
        ;;
    esac
done
unset _harness_name
