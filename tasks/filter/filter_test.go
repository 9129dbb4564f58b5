package filter

import (
	"encoding/binary"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestVerdicts(t *testing.T) {
	for _, machine := range []*arch.Info{arch.X86_64, arch.AARCH64} {
		vm, err := bpf.NewVM(program(machine))
		if err != nil {
			t.Fatal(err)
		}
		call := machine.SyscallNames
		for _, c := range []struct {
			abi              arch.AuditArch
			number           int
			argument0, third uint32
			want             bpf.RetConstant
		}{
			{machine.ID, call["read"], 0, 0, allow},
			{machine.ID, call["mq_getsetattr"], 0, 0, allow},
			{machine.ID, call["mount"], 0, 0, refuse},
			{machine.ID, call["clone"], unix.CLONE_VM | unix.CLONE_THREAD, 0, allow},
			{machine.ID, call["clone"], unix.CLONE_NEWUSER, 0, refuse},
			{machine.ID, call["unshare"], unix.CLONE_NEWTIME, 0, refuse},
			{machine.ID, call["clone3"], 0, 0, absent},
			{machine.ID, call["socket"], unix.AF_INET6, unix.IPPROTO_TCP, allow},
			{machine.ID, call["socket"], unix.AF_INET, unix.AF_NETLINK, refuse},
			{machine.ID, call["socket"], unix.AF_VSOCK, 0, refuse},
			{machine.ID, call["socket"], unix.AF_PACKET, 0, refuse},
			{machine.ID, 4000, 0, 0, absent},
			{machine.ID, call["read"] | arch.X32.SeccompMask, 0, 0, absent},
			{arch.I386.ID, call["read"], 0, 0, absent},
		} {
			data := make([]byte, 64)
			for at, value := range map[int]uint32{numberAt: uint32(c.number), archAt: uint32(c.abi), arg0At: c.argument0, arg2At: c.third} {
				binary.BigEndian.PutUint32(data[at:], value) // as this interpreter loads words
			}
			if got, err := vm.Run(data); err != nil || uint32(got) != c.want.Val {
				t.Errorf("on %s, %+v gives %#x (%v)", machine.Name, c, got, err)
			}
		}
	}
}
