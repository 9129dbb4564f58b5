package boot

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"hutch/image/slots"
	"hutch/internal/durable"
)

// lastTry ends the round that two systems would go if both failed.
const lastTry = 3

const trialHome = DataDir + "/trial"

// copyBox shares the pools' blocks with the copy. It is no snapshot, since after one btrfs
// would need new space for each write to a pool, which is allocated so that it never does.
func copyBox() error {
	const noCOW = 0x00800000 // as the pools are, or they could not be shared
	if err := os.Mkdir(trialHome, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(trialHome)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.IoctlSetPointerInt(int(dir.Fd()), unix.FS_IOC_SETFLAGS, noCOW); err != nil {
		return err
	}
	return run("", "cp", "--archive", "--reflink=auto", Home+"/.", trialHome)
}

// onTrial reports whether a failure now would bring back a system that is known to be good.
func onTrial(d slots.Disk) bool {
	own, other, _ := d.Entries() // without entries, it is no trial
	return own.State == slots.Tried && other.State == slots.Good
}

// Try keeps the running system if its core passes its check. That runs on a copy of the
// box, which is then dropped, so a release that is not kept has changed nothing.
func Try() error {
	d, err := slots.Running()
	if err != nil {
		return err
	}
	own, other, err := d.Entries()
	if err != nil {
		return err
	}
	why := StateDir + "/" + TrialFile(d.Release)
	err = errors.Join(durable.WriteFile(why, []byte("it hung or crashed during its check\n")), copyBox())
	if err == nil {
		err = run("", "hutchd", append(coreFlags(trialHome), "--trial")...)
	}
	os.RemoveAll(trialHome) // or the next boot does
	unix.Sync()
	if err != nil {
		if err = errors.Join(err, durable.WriteFile(why, []byte("it failed its check: "+err.Error()+"\n"))); other.State == slots.Good || own.Tries < lastTry {
			return err
		}
	} else if err := d.Keep(); err != nil {
		return err
	} else if err := os.Remove(why); err != nil {
		return err
	}
	return os.WriteFile(runDir+"/tried", nil, 0o600)
}
