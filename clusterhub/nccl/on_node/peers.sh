# Tries the SSH logins that mpirun will make, and prints "NAME REASON" for each that fails.
#
#   peers NAME...

try() {
  local reason
  reason=$(ssh -o BatchMode=yes -o ConnectTimeout=10 -n -- "$1" true 2>&1) && return
  reason=${reason//$'\r'/}
  echo "$1 ${reason##*$'\n'}"
}

while [ $# -gt 0 ]; do
  for name in "${@:1:64}"; do try "$name" & done
  wait
  shift $(($# < 64 ? $# : 64))
done
echo end
