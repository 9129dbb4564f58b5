// Package filter compiles the syscall filter that every task runs under.
//
// It is an allow-list: a call that it does not know, of this or any other ABI,
// fails with ENOSYS, as it would on an older kernel.
package filter

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// allowed are the calls of ordinary programs, debuggers included.
const allowed = `
	read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee
	copy_file_range open openat openat2 creat close close_range dup dup2 dup3 fcntl ioctl flock pipe pipe2
	stat fstat lstat newfstatat fstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
	getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat unlink unlinkat symlink
	symlinkat readlink readlinkat mknod mknodat chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
	umask utime utimes futimesat utimensat truncate ftruncate fallocate fadvise64 readahead fsync fdatasync
	sync syncfs sync_file_range getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr
	llistxattr flistxattr removexattr lremovexattr fremovexattr inotify_init inotify_init1 inotify_add_watch
	inotify_rm_watch io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents

	brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall mseal
	memfd_create membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy map_shadow_stack

	fork vfork execve execveat exit exit_group wait4 waitid kill tkill tgkill pidfd_open pidfd_send_signal
	getpid getppid gettid getpgid setpgid getpgrp getsid setsid set_tid_address set_robust_list
	get_robust_list rseq futex futex_waitv futex_wake futex_wait futex_requeue prctl arch_prctl seccomp
	landlock_create_ruleset landlock_add_rule landlock_restrict_self ptrace process_vm_readv process_vm_writev
	getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid
	setresgid setfsuid setfsgid setgroups capget capset getrlimit setrlimit prlimit64 getrusage getpriority
	setpriority ioprio_get ioprio_set sched_yield sched_getaffinity sched_setaffinity sched_getparam
	sched_setparam sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max
	sched_get_priority_min sched_rr_get_interval getcpu uname sysinfo times getrandom personality

	rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo
	rt_tgsigqueueinfo sigaltstack signalfd signalfd4 restart_syscall pause alarm nanosleep clock_nanosleep
	clock_gettime clock_getres gettimeofday time getitimer setitimer timer_create timer_settime timer_gettime
	timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime

	select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
	eventfd eventfd2 bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
	sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg

	shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`

// refused fail with EPERM, which tells a program more than ENOSYS does. Not
// clone3: its flags cannot be inspected, and libc falls back only on ENOSYS.
const refused = `
	setns mount umount2 pivot_root chroot open_tree move_mount fsopen fsmount
	fspick mount_setattr name_to_handle_at open_by_handle_at bpf perf_event_open userfaultfd keyctl add_key
	request_key io_uring_setup syslog reboot swapon swapoff acct quotactl init_module finit_module
	delete_module kexec_load kexec_file_load settimeofday clock_settime sethostname setdomainname`

const newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Offsets in struct seccomp_data. The arguments tested here are 32 bits wide,
// and come first in their 64 on the little-endian machines that Hutch runs on.
const (
	numberAt = 0
	archAt   = 4
	arg0At   = 16
	arg2At   = 32
)

var (
	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refuse = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	absent = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

// A block is code whose every path returns a verdict.
type block = []bpf.Instruction

// Compile returns the filter as the kernel takes it.
func Compile() ([]byte, error) {
	machine, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(program(machine))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

func program(machine *arch.Info) block {
	code := block{
		load(archAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(machine.ID), SkipTrue: 1}, absent,
		load(numberAt),
	}
	on := func(names string, then block) {
		for name := range strings.FieldsSeq(names) {
			if number, ok := machine.SyscallNames[name]; ok {
				code = append(code, when(uint32(number), then)...)
			}
		}
	}
	on("clone", withoutFlags(newNamespaces))
	on("unshare", withoutFlags(newNamespaces|unix.CLONE_NEWTIME))
	on("socket socketpair", confinedSockets())
	on(allowed, block{allow})
	on(refused, block{refuse})
	return append(code, absent)
}

func withoutFlags(flags uint32) block {
	return block{load(arg0At), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flags, SkipTrue: 1}, allow, refuse}
}

// confinedSockets allows only the sockets that a network namespace confines.
// AF_VSOCK, for one, reaches past it.
func confinedSockets() block {
	protocols := func(numbers ...uint32) block {
		code := block{load(arg2At)}
		for _, n := range numbers {
			code = append(code, when(n, block{allow})...)
		}
		return append(code, refuse)
	}
	ip := protocols(0, unix.IPPROTO_TCP, unix.IPPROTO_UDP)
	return slices.Concat(
		block{load(arg0At)},
		when(unix.AF_UNIX, block{allow}),
		when(unix.AF_INET, ip),
		when(unix.AF_INET6, ip),
		when(unix.AF_NETLINK, protocols(unix.NETLINK_ROUTE)),
		block{refuse},
	)
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// when enters a block if the loaded value equals value, and else goes on.
func when(value uint32, then block) block {
	return append(block{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(then))}}, then...)
}
