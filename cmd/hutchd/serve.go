package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"hutch/core"
	"hutch/core/server"
	"hutch/core/web"
	"hutch/image/boot"
	"hutch/portal"
	"hutch/tasks/tree"
)

// alive is the box that the watchdog looks at, while there is one.
var alive atomic.Pointer[core.Box]

// errRestored means that the core has shut down, to start again as the box of a backup.
var errRestored = errors.New("the box has been restored")

// catchSignals is for the life of the process, so that none kills it as it exits, or between two boxes.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stderr must not cut a shutdown short
	return signals
}

func serve(home string, config core.Config, listen web.Config, restart <-chan string, signals <-chan os.Signal) (err error) {
	syscall.Umask(tree.Umask)
	isService := os.Getenv("NOTIFY_SOCKET") != ""
	if config.Home, err = core.OpenHome(home); err != nil {
		return err
	}
	defer config.Home.Close()
	// Listening first makes clients wait for the box rather than fail.
	listener, err := config.Home.Listen()
	if err != nil {
		return err
	}
	site, err := web.Listen(listen, config.Home.Path)
	if err != nil {
		return err
	}
	config.Portal, config.Network.Portal = site.Access, site.At
	box, err := core.Open(config)
	if err != nil {
		return err
	}
	srv, failed, restored := server.New(box, site), make(chan error, 1), make(chan struct{})
	box.Backups.Restored = sync.OnceFunc(func() { close(restored) })
	portal.Register(srv.Closing, srv.Router, box)
	go func() { failed <- srv.Serve(listener) }()
	if config.Trial {
		return errors.Join(prove(box, site), box.Shutdown("", srv.Drain))
	}
	slog.Info("ready", "home", config.Home.Path, "portal", cmp.Or(site.URL, web.Off))
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // does nothing when run by hand
	time.AfterFunc(time.Second, debug.FreeOSMemory)     // an idle core would keep the litter of its start for minutes
	alive.Store(box)
	defer alive.Store(nil)

	var by string
	select {
	case by = <-srv.ShutdownBy:
	case by = <-restart:
		defer func() { err = errors.Join(err, boot.Reboot()) }()
	case <-restored:
		slog.Info("starting again, as the box of a backup")
		return cmp.Or(box.Shutdown("", srv.Drain), errRestored)
	case err = <-failed:
	case sig := <-signals:
		if isService && sig == syscall.SIGTERM {
			slog.Info("leaving tasks to the next core")
			box.Leave()
			return nil
		}
	}
	slog.Info("shutting down")
	return errors.Join(err, box.Shutdown(by, srv.Drain))
}
