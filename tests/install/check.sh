#!/usr/bin/env bash
# Installs the last commit as a new user would: builds an sdist and a wheel from it, installs the wheel in a
# new environment outside the checkout, and runs the demo and the commands of docs/c.md.
#
#   PYTHON          the interpreter to install for (python3)
#   PACE_MODEL_DIR  a directory with the face models, so that the build does not download them
set -euo pipefail

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work_directory=$(mktemp -d)
trap 'chmod -R u+w "$work_directory"; rm -rf "$work_directory"' EXIT
cd "$work_directory"

# uv is faster than pip, if it is installed.
install_package() {
    if command -v uv >/dev/null; then
        uv pip install --quiet --link-mode copy --python "$1/bin/python" "$2"
    else
        "$1/bin/python" -m pip install --quiet "$2"
    fi
}

echo "== build the sdist and the wheel"
git clone --quiet "$checkout" source
"${PYTHON:-python3}" -m venv builder
install_package builder build
builder/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }

echo "== install the wheel"
"${PYTHON:-python3}" -m venv environment
install_package environment dist/*.whl
mkdir use
cp -r source/examples source/docs/c.md use
rm -rf source builder
chmod -R a-w environment
cd use
unset PYTHONPATH DISPLAY WAYLAND_DISPLAY
export PATH="$work_directory/environment/bin:$PATH" XDG_CACHE_HOME="$work_directory/cache" XDG_DATA_HOME="$work_directory/data"

echo "== pace demo"
pace demo --clicks 20 --output gaze.csv
grep -q ',ok,' gaze.csv

echo "== docs/c.md"
extract_blocks() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" c.md; }
extract_blocks sh >commands.sh
bash -e commands.sh
for program in ./minimal build/examples/minimal; do
    head -c 1843200 /dev/zero | env -i "$program" 2>&1 | diff <(extract_blocks text) -
done
echo "== the install works"
