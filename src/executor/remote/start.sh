# Starts an executor on a target. Arguments: nac's platform, the path of its binary there (from the home folder, unless
# it is absolute), that binary's size, and nac's version.
#
# This is sent as one line, without these comments, through a login shell that may be csh or fish. So each command ends
# in a semicolon, and there is no single quote, backslash or exclamation mark.
case $2 in /*) own=$2;; *) own=$HOME/$2;; esac;
here=$(uname -sm);
if [ "$here" = "$1" ]; then
    if [ -x "$own" ]; then :; elif mkdir -p "${own%/*}" && part=$(mktemp "$own.XXXXXX"); then
        trap "exit 1" HUP PIPE TERM;
        tidy() { rm -f "$part"; }; trap tidy EXIT;
        echo nac wants its binary;
        head -c "$3" > "$part" && [ $(wc -c < "$part") -eq "$3" ] && chmod 700 "$part" && mv "$part" "$own" || exit;
    fi;
    case $("$own" executor < /dev/null) in *speaks*) exec "$own" executor;; esac;
fi;
if command -v nac > /dev/null; then exec nac executor; fi;
echo "nac could not supply a binary that runs there; install a static build of nac $4 for $here on the PATH there" >&2;
exit 127;
