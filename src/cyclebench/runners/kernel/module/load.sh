#!/bin/sh
# Loads cyclebench.ko, measures what plan.txt lists, saves the samples and unloads the module.
# This runs the measured code in the kernel. Read the samples with `cyclebench report FILE`.
#
# usage: [CPU=N] ./load.sh [FILE]
set -u
export LC_ALL=C
here=$(dirname -- "$0")
output=${1:-samples.txt}
module=/sys/module/cyclebench
mounted=

fail() {
    echo "load.sh: $1" >&2
    exit 3
}

owner() {
    cat $module/parameters/owner 2>/dev/null
}

# On every way out. It never unloads a module that another run loaded.
finish() {
    status=$?
    trap '' INT TERM HUP QUIT PIPE
    [ -z "$mounted" ] || { umount "$mounted" && rmdir "$mounted"; }
    if [ "$(owner)" = $$ ]; then
        rmmod cyclebench 2>/dev/null || { sleep 1 && rmmod cyclebench; } ||
            fail "the module is still loaded; run \`rmmod cyclebench\`, or reboot"
    fi
    exit $status
}

[ "$(id -u)" = 0 ] || fail "only root may load a module; run this as root"
[ -f "$here/cyclebench.ko" ] || fail "there is no cyclebench.ko; run make in $here first"
[ -e /proc/modules ] || fail "this kernel has no module support; boot one with CONFIG_MODULES"
command -v insmod >/dev/null && command -v rmmod >/dev/null || fail "insmod or rmmod is missing; install kmod"
if grep -qs -e '\[integrity' -e '\[confidentiality' /sys/kernel/security/lockdown; then
    fail "the kernel is locked down; boot without Secure Boot or lockdown="
fi
if [ -d $module ]; then
    other=$(owner)
    [ -d "/proc/${other:-0}" ] && fail "process $other is measuring in the kernel; wait for it"
    rmmod cyclebench || fail "an earlier run left its module loaded, and it is stuck; reboot"
fi

trap finish EXIT
trap 'exit 130' INT TERM HUP QUIT PIPE

debugfs=$(awk '$3 == "debugfs" { print $2; exit }' /proc/mounts)
if [ ! -d "$debugfs" ]; then
    debugfs=$(mktemp -d) || exit 3
    mount -t debugfs debugfs "$debugfs" || { rmdir "$debugfs"; fail "cannot mount debugfs; boot without debugfs=off"; }
    mounted=$debugfs
fi

read -r _ planned_cpu pmu <"$here/plan.txt" || fail "plan.txt is damaged; emit the module again"
cpu=${CPU:-$planned_cpu}
[ "$cpu" = -1 ] || grep -q "^cpu$cpu " /proc/stat || fail "CPU $cpu is not online; set CPU to one that is"
insmod "$here/cyclebench.ko" owner=$$ cpu="$cpu" pmu="$pmu" || {
    dmesg 2>/dev/null | tail -n 5 | grep -i -e cyclebench -e module >&2
    fail "the kernel refused the module; build it against this kernel's headers, and sign it if that is required"
}

{
    echo "cyclebench-samples 1" &&
        grep '^plan ' "$here/plan.txt" &&
        echo "system $(date -u +%Y-%m-%dT%H:%M:%SZ) $(uname -m) $(uname -sr)" &&
        sed -n -E 's/^(processor|model|cpu|CPU|uarch|vendor_id)/cpuinfo &/p' /proc/cpuinfo &&
        if grep -qw hypervisor /proc/cpuinfo; then echo "virtual"; fi
} >"$output" || fail "cannot write $output; name a file that can be written"

# The request is written by a subshell, because a crash in the measured code kills the task that wrote it.
while read -r kind group request; do
    [ "$kind" = round ] || continue
    (echo "$request" >"$debugfs/cyclebench/run")
    written=$?
    { echo "round $group" && cat "$debugfs/cyclebench/samples" && echo "end $written"; } >>"$output" ||
        fail "cannot save the samples in $output; check the disk"
    if [ $written != 0 ]; then
        dmesg 2>/dev/null | tail -n 80 | grep -E 'BUG|Oops|Unable to handle|error:|invalid opcode|general protection|RIP: 0010|pc :' |
            tail -n 4 | sed 's/^/log /' >>"$output"
        fail "the round did not finish; see dmesg"
    fi
done <"$here/plan.txt"
