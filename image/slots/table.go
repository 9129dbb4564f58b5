package slots

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// The types of partition, as the Discoverable Partitions Specification has them for x86-64.
const (
	RootType   = "4F68BCE3-E8CD-4DB1-96E7-FBCAF984B709"
	VerityType = "2C7357ED-EBD2-46D9-AEC1-23D437EC2BF5"
	DataType   = "0FC63DAF-8483-4772-8E79-3D69D8477DE4"
)

// The labels of the data partition. The next boot sets up one that is new, whatever it holds.
const (
	NewData   = "hutch-new"
	ReadyData = "hutch-data"
)

// Partition is one of a disk's. Start and Size are in bytes.
type Partition struct {
	Node, Type, UUID, Name string
	Start, Size            int64
}

func (p Partition) number() string { return p.Node[len(strings.TrimRight(p.Node, "0123456789")):] }

// Disk is the one that the system runs from.
type Disk struct {
	Device   string
	ESP      string // where that is mounted
	RootHash string // of the running root
	Release  int64  // that runs
}

// Running returns the disk of this machine, which runs Hutch OS.
func Running() (d Disk, err error) {
	d.ESP = "/efi"
	value := func(path, name string) string {
		text, _ := os.ReadFile(path) // on another system it is missing
		_, rest, _ := strings.Cut(string(text), name+"=")
		return strings.Trim(append(strings.Fields(rest), "")[0], `"`)
	}
	if d.RootHash = value("/proc/cmdline", "roothash"); len(d.RootHash) != 64 || value("/usr/lib/os-release", "IMAGE_ID") != "hutch" {
		return d, errors.New("this machine does not run Hutch OS")
	}
	if _, err := fmt.Sscan(value("/usr/lib/os-release", "IMAGE_VERSION"), &d.Release); err != nil {
		return d, fmt.Errorf("the number of this release: %w", err)
	}
	node, err := filepath.EvalSymlinks("/dev/disk/by-partuuid/" + uuidOf(d.RootHash, RootType))
	if err == nil {
		node, err = filepath.EvalSymlinks("/sys/class/block/" + filepath.Base(node))
	}
	d.Device = "/dev/" + filepath.Base(filepath.Dir(node))
	return d, err
}

// uuidOf returns the id by which the boot finds a root, or its hashes: one half of the root hash.
func uuidOf(rootHash, kind string) string {
	h := map[string]string{RootType: rootHash[:32], VerityType: rootHash[32:]}[kind]
	return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-")
}

func sfdisk(args ...string) ([]byte, error) {
	out, err := exec.Command("sfdisk", args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("sfdisk: %s", bytes.TrimSpace(failed.Stderr))
	}
	return out, err
}

// Partitions returns those of a type.
func (d Disk) Partitions(kind string) ([]Partition, error) {
	var listed struct {
		PartitionTable struct {
			SectorSize int64
			Partitions []Partition
		}
	}
	out, err := sfdisk("--json", d.Device)
	if err == nil {
		err = json.Unmarshal(out[max(bytes.IndexByte(out, '{'), 0):], &listed) // it may first say that it uses the table's second copy
	}
	all, sector := listed.PartitionTable.Partitions, listed.PartitionTable.SectorSize
	for i := range all {
		all[i].Start, all[i].Size = all[i].Start*sector, all[i].Size*sector
	}
	return slices.DeleteFunc(all, func(p Partition) bool { return p.Type != kind }), err
}

// pair returns the running partition of a type, and the idle one.
func (d Disk) pair(kind string) (running, idle Partition, err error) {
	both, err := d.Partitions(kind)
	i := slices.IndexFunc(both, func(p Partition) bool { return strings.EqualFold(p.UUID, uuidOf(d.RootHash, kind)) })
	if err != nil || len(both) != 2 || i < 0 {
		return running, idle, errors.Join(err, fmt.Errorf("%s does not have the two slots of Hutch OS", d.Device))
	}
	return both[i], both[1-i], nil
}

func (d Disk) set(p Partition, field, value string) error {
	_, err := sfdisk("--quiet", "--lock", "--no-reread", "--no-tell-kernel", "--part-"+field, d.Device, p.number(), value)
	return err
}

// Data returns the data partition.
func (d Disk) Data() (Partition, error) {
	found, err := d.Partitions(DataType)
	if err != nil || len(found) != 1 {
		return Partition{}, errors.Join(err, fmt.Errorf("%s does not have one partition for data", d.Device))
	}
	return found[0], nil
}

// Label gives the data partition one of its labels.
func (d Disk) Label(label string) error {
	p, err := d.Data()
	if err != nil {
		return err
	}
	return d.set(p, "label", label)
}
