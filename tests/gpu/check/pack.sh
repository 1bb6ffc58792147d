#!/usr/bin/env bash
# Makes one self-extracting program of the checks: pack.sh OUTPUT CLI GPU_TESTS [FOLDER_OF_PYTHON_PACKAGES]
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
content=$(mktemp -d)
trap 'rm -rf "$content"' EXIT

mkdir "$content/lib" "$content/python"
install "$here/run.sh" "$content"
install --strip "$2" "$3" "$content"
ldd "$2" | sed -n 's/^\tlib\(z\|sqlite3\)\.so.* => \(.*\) (0x.*/\2/p' | xargs -r -d '\n' cp -L -t "$content/lib"
if (($# > 3)); then cp -R "$4/." "$here/pytorch_checks" "$content/python"; fi

{
  cat <<'EOF'
#!/usr/bin/env bash
# roofline's checks on a GPU; -h gives the options. The rest of this file is an archive.
content=$(mktemp -d) && tail -n +5 "$0" | tar xz -C "$content" || exit 2
ROOFLINE_UNPACKED=$content exec bash "$content/run.sh" "$@"
EOF
  tar cz --exclude __pycache__ -C "$content" .
} >"$1"
chmod +x "$1"
