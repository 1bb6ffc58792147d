#!/usr/bin/env bash
# Runs every check that needs a GPU, and leaves one archive of the results. pack.sh puts it beside the programs.
set -uo pipefail
here=${ROOFLINE_UNPACKED:?run this through the program that pack.sh makes}
trap 'rm -rf "$here"' EXIT

usage() {
  cat <<EOF
usage: roofline-check-gpu [-o FOLDER] [-t SECONDS] [WORD...]
  -o FOLDER   where the archive goes; the default is the current folder
  -t SECONDS  the time for all checks together; the default is 450
  WORD        run only the checks that have one of these words in their names
Exit codes: 0 nothing failed, 1 a check failed or ran out of time, 2 bad usage, 3 no GPU or driver.
EOF
}

refuse() {
  echo "roofline-check-gpu: error: $1" >&2
  exit 2
}

folder=.
deadline=450
while getopts ho:t: option; do
  case $option in
    h) usage && exit 0 ;;
    o) folder=$OPTARG ;;
    t) deadline=$OPTARG ;;
    *) usage >&2 && exit 2 ;;
  esac
done
words=("${@:OPTIND}")
[[ $deadline =~ ^[1-9][0-9]{0,5}$ ]] || refuse "-t: '$deadline' is not a number of seconds"

# PyTorch's wheels bring CUPTI and cuBLASLt in the package `nvidia`. Without them, roofline looks in the toolkit.
python=${PYTHON:-python3}
wheel_libraries=$("$python" -c 'import glob, nvidia
print(*(lib for root in nvidia.__path__ for lib in glob.glob(glob.escape(root) + "/*/lib")), sep=":")' 2>/dev/null)
export LD_LIBRARY_PATH=${wheel_libraries:+$wheel_libraries:}${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$here/lib
export PATH=$here:$PATH PYTHONPATH=$here/python${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1

timeout -k 2 20 roofline devices auto >/dev/null
case $? in
  0) ;;
  3 | 124 | 137) exit 3 ;;
  *) refuse "its programs do not start on this machine" ;;
esac
{ mkdir -p -- "$folder" && [[ -w $folder ]]; } || refuse "-o: '$folder' cannot be written"
results=roofline-gpu-check-$(date -u +%Y%m%d-%H%M%S)
archive=$(realpath -- "$folder")/$results.tar.gz
mkdir "$here/$results" && cd "$here/$results" || exit 2
export ROOFLINE_GPU_RESULTS=$PWD ROOFLINE_REQUIRE_GPU=1

exit_code=0
note() { printf '%-11s %3s s  %s\n' "$@" | tee -a summary.txt; }

# Also after Ctrl-C, so that the results until then are kept.
finish() {
  # shellcheck disable=SC2046 # a list of numbers
  kill $(jobs -p) 2>/dev/null
  wait
  tar czf "$archive" -C "$here" "$results" || exit 2
  echo "The results are in $archive"
  exit "$exit_code"
}
trap 'exit_code=1; finish' INT TERM HUP

is_wanted() {
  local word
  for word in "${words[@]}"; do [[ $1 == *"$word"* ]] && return 0; done
  ((${#words[@]} == 0))
}

# check NAME SECONDS COMMAND...: each is a process with a time limit, so that a crash or a hang ends only that check.
check() {
  local name=$1 limit=$(($2 < deadline - SECONDS ? $2 : deadline - SECONDS)) start=$SECONDS status=124 result
  is_wanted "$name" || return 0
  if ((limit > 0)); then
    echo "\$ ${*:3}" >"$name.log"
    timeout -k 5 "$limit" "${@:3}" >>"$name.log" 2>&1 </dev/null &
    wait $! 2>>"$name.log"
    status=$?
  fi
  case $status in
    0) grep -q '^\[  SKIPPED \]' "$name.log" && result=skipped || result=passed ;;
    124 | 137) result="out of time" exit_code=1 ;;
    *) result=FAILED exit_code=1 ;;
  esac
  note "$result" $((SECONDS - start)) "$name"
}

# The monitor watches while the ceilings are measured, so that it has work to see.
# shellcheck disable=SC2317 # it is called through bash -c
measure_and_monitor() {
  roofline monitor --interval 0.2 --format csv -o monitor.csv &
  while [[ ! -s monitor.csv ]] && kill -0 $!; do sleep 0.1; done
  roofline measure -o measured-device.json --format csv >ceilings.csv
  local status=$?
  kill $! && return "$status"
}
export -f measure_and_monitor

{
  roofline --version
  date -u +%FT%TZ
  timeout -k 2 10 nvidia-smi --query-gpu=name,driver_version,vbios_version,power.limit,memory.total --format=csv
  roofline devices auto --verbose
} 2>&1 | tee machine.txt | head -4

for test in $(roofline_gpu_tests --gtest_list_tests --gtest_filter='OnGpu.*:-*Sweep*' | sed -n 's/^  //p'); do
  check "$test" 60 roofline_gpu_tests --gtest_filter="OnGpu.$test"
done
check metric-sets 30 roofline_gpu_tests --gtest_filter='-OnGpu.*'
check measure-and-monitor 60 bash -c measure_and_monitor
check validate 60 bash -c 'roofline validate --format csv >validate.csv'
check sweep 180 roofline_gpu_tests --gtest_filter='OnGpu.*Sweep*'
for part in kernels transformer resnet; do
  if [[ -d $here/python/roofline ]] && "$python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' 2>/dev/null; then
    check "pytorch-$part" 120 "$python" -m pytorch_checks "$part" --device cuda
  elif is_wanted "pytorch-$part"; then
    note skipped 0 "pytorch-$part, which needs PyTorch and a build with Python"
  fi
done
[[ -e summary.txt ]] || refuse "no check has any of these words in its name: ${words[*]}"
finish
