# Runs a command in the login environment, where vendors put their NCCL settings.
#
#   login sift|whole COMMAND...

read_profiles() {
  [ -r "$SYSROOT/etc/profile" ] && . "$SYSROOT/etc/profile"
  if [ -r ~/.bash_profile ]; then . ~/.bash_profile
  elif [ -r ~/.bash_login ]; then . ~/.bash_login
  elif [ -r ~/.profile ]; then . ~/.profile
  fi
}

# NCCL names its version and transport only in its INFO log, which grows with the square of the ranks. This keeps the
# first INFO line of each kind that a verdict reads, and every other line.
sift() {
  local line kind seen= LC_ALL=C
  trap '' TERM
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in *"NCCL INFO "*)
      kind=${line#*NCCL INFO }
      kind=${kind#* via }
      case $kind in
        NET/* | P2P/* | SHM/* | COLLNET/* | [NR]CCL* | *NVLS* | *"Using network"* | Bootstrap*Using* | *GDR*) ;;
        *"GPU Direct"* | *[Ff]ail* | *rror*) ;;
        *) continue ;;
      esac
      kind=${kind//[0-9a-f]/}
      case $seen in *"<$kind>"*) continue ;; esac
      seen="$seen<$kind>"
    esac
    printf '%s\n' "$line"
  done
}

read_profiles </dev/null >/dev/null 2>&1
set +eu -o pipefail
[ "$1" = sift ] || exec "${@:2}"
# A high descriptor, because launchers hand low ones to MPI.
{ "${@:2}" 2>&1 >&97 97>&- | sift >&2; } 97>&1
