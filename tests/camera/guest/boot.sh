#!/usr/bin/env bash
# Boots Debian's kernel under QEMU and runs check_*.py in it. The arguments go to pytest.
# The guest has no network. Its root is this machine's, read-only, with $work as its only writable share.
set -euo pipefail
cd "$(dirname "$0")/../../.."
PATH="$PATH:/usr/sbin:/sbin"
guest="$PWD/tests/camera/guest"
version="$(dpkg-query -W -f '${Depends}' linux-headers-amd64 | sed -E 's/^linux-headers-([^ ]+).*/\1/')"
kernel="$PWD/build/platforms/$version"
mkdir -p build/platforms
work="$(mktemp -d "$PWD/build/platforms/run-XXXXXX")"
trap 'rm -rf "$work"' EXIT

# The kernel is unpacked, not installed, so that this machine's boot configuration stays as it is.
if [ ! -e "$kernel" ]; then
    (cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "linux-image-$version" v4l2loopback-dkms)
    for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/kernel"; done
    [ -e "$work/kernel/lib" ] || ln -s usr/lib "$work/kernel/lib"
    module_source="$(echo "$work"/kernel/usr/src/v4l2loopback-*)"
    make -s -C "/usr/src/linux-headers-$version" M="$module_source" modules
    cp "$module_source/v4l2loopback.ko" "$work/kernel/lib/modules/$version/"
    depmod -b "$work/kernel" "$version"
    mv "$work/kernel" "$kernel"
fi

mkdir -p "$work"/initramfs/{modules,root}
cp /bin/busybox "$work/initramfs"
modprobe -d "$kernel" -S "$version" --show-depends -a virtio_pci 9pnet_virtio 9p |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$work/modules"
xargs -d '\n' cp -t "$work/initramfs/modules" <"$work/modules"
cat >"$work/initramfs/init" <<INIT
#!/busybox sh
set -e
for module in $(xargs -d '\n' -n 1 basename <"$work/modules" | xargs); do /busybox insmod /modules/\$module; done
/busybox mount -t 9p -o trans=virtio,msize=512000,cache=loose,ro root /root
/busybox mount -t 9p -o trans=virtio,msize=512000 work "/root$work"
exec /busybox switch_root /root /bin/bash "$guest/init.sh" "$work"
INIT
chmod +x "$work/initramfs/init"
(cd "$work/initramfs" && find . | cpio --quiet -o -H newc) >"$work/initramfs.cpio"

python="$PACE_PYTHON" project="$PWD" pytest_options=("$@")
declare -p python project kernel pytest_options >"$work/variables"
"$python" -m compileall -q pace_core tests/helpers.py "$guest"
"$python" -m tests.camera.guest.face_data "$work"

# With -icount the guest's clock counts instructions, so its timeouts do not depend on this machine's load.
timeout --foreground 3600 qemu-system-x86_64 -accel tcg -icount shift=0 -cpu Westmere -m 2G \
    -nodefaults -nic none -display none -serial stdio -no-reboot \
    -kernel "$kernel/boot/vmlinuz-$version" -initrd "$work/initramfs.cpio" \
    -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests" \
    -virtfs local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$work,mount_tag=work,security_model=none" </dev/null
[ -e "$work/passed" ]
