package rootfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hutch/internal/inside"
	"hutch/tasks/kernel"
	"hutch/tasks/tree"
)

// fromEtc is what installed programs need of the host's /etc. None of it is
// private, and only world-readable files are taken.
var fromEtc = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version",
	"localtime", "timezone", "protocols", "services", "mime.types", "magic", "terminfo", "inputrc", "fonts",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs", "crypto-policies",
	"java", "java-*", "maven/m2.conf", "maven/logging", "python3*", "perl",
}

var ownEtc = map[string]string{
	"hostname":      "hutch\n",
	"hosts":         "127.0.0.1 localhost hutch\n::1 localhost\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	"resolv.conf":   "nameserver " + inside.Resolver.String() + "\noptions attempts:3 timeout:15\n", // long enough for a core to restart
	// A snapshot keeps sizes and times but not inodes; without this, git would reread every file.
	// And it makes no commit without a name, which most people keep in their home.
	"gitconfig": "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n[user]\n\tname = Hutch task\n\temail = task@hutch.invalid\n",
}

// Version changes when a package is installed or removed on the host.
type Version [4]int64

// CurrentVersion returns the host's Version.
func CurrentVersion() (v Version) {
	for i, path := range []string{"/etc", "/etc/alternatives", "/etc/ssl/certs", "/usr/bin"} {
		var st unix.Stat_t
		if unix.Stat(path, &st) == nil {
			v[i] = st.Mtim.Nano()
		}
	}
	return v
}

// refreshSkeleton rebuilds the read-only part of tasks' roots if the host has changed.
func (b *Builder) refreshSkeleton() error {
	now := CurrentVersion()
	b.mu.RLock()
	current := b.version == now
	b.mu.RUnlock()
	if current {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	mount, err := kernel.NewMount("tmpfs", 0, "mode=755")
	if err != nil {
		return err
	}
	defer mount.Close()
	if err := b.fill(tree.ProcPath(mount)); err != nil {
		return fmt.Errorf("make a task's /etc: %w", err)
	}
	err = b.pool.InWorkshop(func() error {
		_ = kernel.Detach(skeletonAt) // there is none at first
		return kernel.Attach(mount, skeletonAt)
	})
	if err == nil {
		b.version = now
	}
	return err
}

func (b *Builder) fill(root string) (err error) {
	for _, dir := range append([]string{"/dev", "/etc", "/home", "/proc", Bin, "/sys", "/tmp", "/var/tmp"}, b.Trees...) {
		err = errors.Join(err, os.MkdirAll(root+dir, 0o755))
	}
	err = errors.Join(err, unix.Chmod(root+"/tmp", 0o1777), unix.Chmod(root+"/var/tmp", 0o1777),
		os.Symlink("/proc/self/mounts", root+"/etc/mtab"))
	for _, dir := range systemDirs {
		if target, notLink := os.Readlink(dir); notLink == nil {
			err = errors.Join(err, os.Symlink(target, root+dir))
		}
	}
	for name, text := range ownEtc {
		err = errors.Join(err, os.WriteFile(root+"/etc/"+name, []byte(text), 0o644))
	}
	for _, pattern := range fromEtc {
		matches, _ := filepath.Glob("/etc/" + pattern) // the patterns are valid
		for _, path := range matches {
			err = errors.Join(err, copyPublic(path, root))
		}
	}
	return errors.Join(err, trust(root, b.trusted), b.copyClient(root+Bin+"/hutch"))
}

func (b *Builder) copyClient(to string) error {
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, io.NewSectionReader(b.client, 0, math.MaxInt64))
	return errors.Join(err, f.Close())
}

// copyPublic copies what anyone may read of top to the same path under root.
func copyPublic(top, root string) error {
	if err := os.MkdirAll(root+filepath.Dir(top), 0o755); err != nil {
		return err
	}
	return filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = copyEntry(path, root+path)
		}
		if os.IsNotExist(err) { // a package is being changed, and the version with it
			return nil
		}
		return err
	})
}

func copyEntry(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch mode := info.Mode(); {
	case mode.IsDir() && mode&0o005 != 0o005:
		return fs.SkipDir
	case mode.IsDir():
		return os.MkdirAll(to, 0o755)
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case mode.IsRegular() && mode&0o004 != 0:
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return os.WriteFile(to, data, mode&0o755)
	}
	return nil
}
