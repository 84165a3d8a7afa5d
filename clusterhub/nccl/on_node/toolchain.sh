# Reports the engines that a node has, as lines of "KEY VALUE".
#
#   toolchain FIND_TORCH_PROGRAM quick|thorough NCCL_TESTS_DIR PYTHON PRIVATE_PYTHON

find_torch=$1 depth=$2 given_folder=${3/#\~/$HOME} given_python=${4/#\~/$HOME} private_python=${5/#\~/$HOME}
R=$SYSROOT
mpi_homes=("$R"/opt/amazon/openmpi "$R"/opt/hpcx*/ompi "$R"/usr/mpi/gcc/openmpi* "$R"/usr/local/mpi "$R"/opt/openmpi*
  "$R"/usr/lib64/openmpi)

report_settings() {
  { sed 's/^ *//' "$R/etc/nccl.conf" "${NCCL_CONF_FILE:-$HOME/.nccl.conf}"; env; } |
    grep -E '^((NCCL|RCCL|TORCH_NCCL|OFI_NCCL|UCX|FI|SHARP|GLOO|OMPI_MCA)_[A-Za-z0-9_]+|CUDA_VISIBLE_DEVICES)=' |
    sed '/^OMPI_MCA_clusterhub/d; s/^/setting /'
}

# Succeeds for a build that can run on several nodes.
report_build() (
  local binary=$1/all_reduce_perf$2 libraries library folder usage
  [ -x "$binary" ] || return
  echo "build $binary"
  echo "place ${binary#"$R"}"
  for library in "$1"/*_perf"$2"; do echo "binary ${library##*/}"; done
  libraries=$(ldd "$binary")
  # Images often keep MPI and NCCL off the library path, and leave it to the launch line.
  for folder in "${mpi_homes[@]/%//lib}" "${mpi_homes[@]/%//lib64}" "$R"/usr/local/cuda/lib{,64} "$R"/opt/nccl/build/lib; do
    while read -r library _; do
      [ -e "$folder/$library" ] || continue
      export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
      echo "library_path $LD_LIBRARY_PATH"
      libraries=$(ldd "$binary")
      break
    done < <(case $libraries in *"not found"*) grep 'not found' <<<"$libraries" ;; esac)
  done
  while read -r library _ folder _; do
    case "$library $folder" in
      *" not") echo "missing $library" ;;
      libmpi.so*) echo "libmpi $folder" ;;
      lib[nr]ccl.so*) echo "libnccl $(readlink -f "$folder")" ;;
    esac
  done <<<"$libraries"
  # -h returns before any MPI or GPU call.
  usage=$("$binary" -h 2>&1) || { echo "failure ${usage##*$'\n'}"; return 1; }
  echo starts
  [[ $libraries == *libmpi* ]]
)

report_builds() {
  local folder folders=("$given_folder" "$given_folder/build") on_path
  if [ -z "$given_folder" ]; then
    on_path=$(command -v all_reduce_perf_mpi || command -v all_reduce_perf)
    folders=(${on_path:+"${on_path%/*}"} "$R"/opt/{nccl-tests,nccl_tests,oci-hpc/nccl-test,rccl-tests}/build
      "$R"/opt/{nccl-tests/bin,rccl-tests,oci-hpc/rccl-tests/bin} "$R"/usr/local/cuda{,-*}/efa/test-cuda-*
      "$R"/{workspace,third_party,nccl}/nccl-tests/build ~/nccl-tests/build)
  fi
  for folder in "${folders[@]}"; do
    report_build "$folder" _mpi && break
    report_build "$folder" "" && break
  done
}

# The mpirun beside the library that the build loads comes first, since one of another MPI starts lone ranks.
report_mpirun() {
  local libmpi mpirun version
  libmpi=$(sed -n 's/^libmpi //p' <<<"$1" | tail -n 1)
  for mpirun in "${libmpi%/*/*}/bin/mpirun" "$(command -v mpirun)" "${mpi_homes[@]/%//bin/mpirun}"; do
    [[ -x $mpirun && $mpirun != /bin/mpirun ]] && version=$("$mpirun" --version 2>&1) || continue
    [[ $version =~ \((Open\ MPI|OpenRTE)\)\ ([0-9][^[:space:]]*) ]] || continue
    echo "mpirun ${BASH_REMATCH[2]} $mpirun"
    break
  done
}

report_pytorch() {
  local python place places= found=() pythons=("$given_python" "$private_python")
  [[ -n $given_python || -x $private_python ]] || pythons=(python3 python "$R"/usr/bin/python3
    "$R"/opt/{pytorch,conda,conda/envs/pytorch}/bin/python ~/{miniconda3,miniforge3,anaconda3,venv,.venv}/bin/python)
  for python in "${pythons[@]}"; do
    python=$(command -v "$python") && place=$("$python" -c "$find_torch" locate) || continue
    [[ $places == *"<$place>"* ]] || found+=("$python")
    places="$places<$place>"
  done
  # Importing takes seconds. With only one PyTorch to choose from, the test itself shows whether it works.
  [ ${#found[@]} -gt 1 ] && depth=thorough
  for python in "${found[@]}"; do
    echo "python $python"
    "$python" -c "$find_torch" "$depth" && break
  done
}

exec </dev/null 2>/dev/null
echo "hostname $(hostname)"
report_settings
builds=$(report_builds)
echo "$builds"
[ -z "$builds" ] && [ "$depth" = quick ] || report_mpirun "$builds"
report_pytorch
echo end
