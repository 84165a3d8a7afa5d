# Keeps a private PyTorch in FOLDER, without root. FOLDER/current exists only while a whole installation does.
#
#   install claim FOLDER TOKEN HOST     prints the one host, of those that share FOLDER, that is to install
#   install build FOLDER PYTHON WHEELS CHECK_PROGRAM GPUS REQUIREMENT...
#   install check FOLDER CHECK_PROGRAM GPUS
#   install remove FOLDER

task=$1 folder=${2/#\~/$HOME}
shift 2

fail() { echo "$*"; exit 1; }

claim() {
  mkdir -p "$folder" || exit
  # Making a link is atomic, on NFS too.
  ln -s "$2" "$folder/claim-$1" 2>/dev/null
  readlink "$folder/claim-$1"
}

# Debian and Ubuntu leave ensurepip to a package that needs root, but any copy of pip can fill a new environment.
find_pip() {
  local wheel
  "$folder/venv/bin/python" -m ensurepip >/dev/null 2>&1 && pip=(-m pip) && return
  pip=("$("$1" -c 'import pip; print(pip.__path__[0])' 2>/dev/null)") && return
  for wheel in ${2:+"$2"/pip-*.whl} "$SYSROOT"/usr/share/python-wheels/pip-*.whl; do
    [ -e "$wheel" ] && pip=("$wheel/pip") && return
  done
  fail "$1 has neither ensurepip nor pip. Install python3-venv, or put pip's wheel in the wheel folder."
}

build() {
  local python=${1/#\~/$HOME} wheels=${2/#\~/$HOME} check=$3 gpus=$4 requirement source=()
  shift 4
  "$folder/current/bin/python" -W ignore -c "$check" "$gpus" 2>/dev/null && return
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 8))' || fail "$python is missing, or older than 3.8."
  if [ -n "$wheels" ]; then
    [ -d "$wheels" ] || fail "There is no folder $wheels."
    source=(--no-index --find-links "$wheels")
  fi
  unset PYTHONPATH PIP_USER
  trap 'rm -rf "$folder/tmp"; [ -e "$folder/current" ] || rm -rf "$folder/venv"' EXIT
  for requirement; do
    echo "Installing $requirement"
    rm -rf "$folder/current" "$folder/venv"
    mkdir -p "$folder/tmp" && "$python" -m venv --without-pip "$folder/venv" || exit
    find_pip "$python" "$wheels"
    # The wheels come to gigabytes, which /tmp often lacks and a cache would keep for ever.
    TMPDIR=$folder/tmp "$folder/venv/bin/python" "${pip[@]}" install --ignore-installed --only-binary :all: \
      --no-cache-dir --no-compile --no-input --disable-pip-version-check --progress-bar off "${source[@]}" \
      "$requirement" || continue
    "$folder/venv/bin/python" -W ignore -c "$check" "$gpus" && ln -s venv "$folder/current" && return
  done
  return 1
}

check() {
  rm -f "$folder"/claim-*
  # NFS remembers for up to a minute that a name was not there. Listing the folder makes it look again.
  ls "$folder" >/dev/null
  "$folder/current/bin/python" -W ignore -c "$@"
}

remove() {
  # Of the nodes that share the folder, only one can rename it.
  mv "$folder" "$folder.removed" 2>/dev/null || { [ ! -e "$folder" ]; return; }
  rm -rf "$folder.removed" || exit
  rmdir "${folder%/*}" 2>/dev/null || true
}

"$task" "$@" </dev/null 2>&1
