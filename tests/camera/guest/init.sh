# The guest's first process. It runs the checks, and creates $1/passed if all of them pass.
set -eu
trap 'busybox reboot -f' EXIT
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run/home XDG_RUNTIME_DIR=/run/home TMPDIR=/run/home LANG=C.UTF-8
export PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PACE_FACE_DATA="$1"
source "$1/variables"

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /run
mkdir -m 700 "$HOME"
mkdir -p /run/systemd/{seats,sessions,users}  # WirePlumber exits without logind's directories
export MODPROBE_OPTIONS="-d $kernel"
modprobe -a vhci-hcd uvcvideo
/lib/systemd/systemd-udevd --daemon --resolve-names=never 2>/dev/null

cd "$project"
"$python" -m pytest -v --tb=short --no-summary --color=no -o addopts=--import-mode=importlib -o 'python_files=check_*.py' \
    -W error::pytest.PytestWarning -p no:cacheprovider --confcutdir tests/camera/guest tests/camera/guest "${pytest_options[@]}"
touch "$1/passed"
