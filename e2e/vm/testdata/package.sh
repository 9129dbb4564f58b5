# The package's life on a user's machine. The first command that fails ends the test.
# shellcheck shell=bash disable=SC2016
alice() { setpriv --reuid alice --regid alice --init-groups env -C /home/alice/project "$@"; }
says() {
	{ local - said && set +x; } 2>/dev/null
	said=$("${@:2}" 2>&1) || { echo "failed: $said"; return 1; }
	[[ $said == *"$1"* ]] || { echo "it said: $said"; return 1; }
}
state() { hutch show "$1" --json | grep '"state"'; }
crash() {
	systemctl kill --signal KILL --kill-whom main hutchd
	timeout 30 sh -c 'until sleep 0.5 && hutch status; do :; done'
}
set -x

says 6.1. uname -r
says cgroup2fs stat -fc %T /sys/fs/cgroup

# Installing starts the service.
dpkg -i hutch_*.deb
systemctl is-active hutchd
systemctl is-enabled hutchd
hutch doctor
says 'host systemd' hutch status

# The journal has the core's messages with their fields, and systemd watches it.
says 'ready' journalctl --no-pager -p info HUTCH_HOME=/var/lib/hutch
says 2min systemctl show --value -p WatchdogUSec hutchd

# A member of the group runs a task, reviews it, keeps it and undoes it.
useradd --create-home --groups hutch alice
install -d -o alice -g alice /home/alice/project
list=/home/alice/project/list.txt
alice sh -c 'echo hay > list.txt'
says 'refused other.test' alice hutch run -- sh -c 'sed -i s/hay/clover/ list.txt; curl -s http://other.test'
says hay cat $list
says +clover alice hutch diff last
alice hutch keep last
says clover cat $list
says alice stat -c %U $list
alice hutch undo last
says hay cat $list

# Whatever is done to the service or to systemd, a running task goes on, a paused
# one stays paused, and a new one starts. One with caps of its own needs systemd at once.
running=$(alice hutch run -d -- sleep 7001)
paused=$(alice hutch run -d -- sleep 7002)
until pgrep -fx 'sleep 7002'; do sleep 0.2; done
alice hutch pause "$paused"
pid=$(pgrep -fx 'sleep 7001')
frozen=/sys/fs/cgroup$(cut -d: -f3 "/proc/$(pgrep -fx 'sleep 7002')/cgroup")
for upset in crash 'systemctl restart hutchd' 'systemctl daemon-reexec' 'systemctl daemon-reload' 'dpkg -i hutch_*.deb'; do
	$upset
	says new alice hutch run --memory 100M -- echo new
	says running state "$running"
	says "$pid" pgrep -fx 'sleep 7001'
	says paused state "$paused"
	says 'frozen 1' cat "$frozen/cgroup.events"
done

# A core that hangs is started again, and its tasks go on. One that does not hang is left alone.
mkdir /run/systemd/system/hutchd.service.d
printf '[Service]\nWatchdogSec=8\nTimeoutAbortSec=1\n' > /run/systemd/system/hutchd.service.d/soon.conf
systemctl daemon-reload && systemctl restart hutchd
core=$(systemctl show --value -p MainPID hutchd)
sleep 12
says "$core" systemctl show --value -p MainPID hutchd
kill -STOP "$core"
timeout 60 sh -c "while kill -0 $core 2>/dev/null; do sleep 0.5; done; until sleep 0.5 && hutch status; do :; done"
says 'Watchdog timeout' journalctl --no-pager -u hutchd
says running state "$running"
rm -r /run/systemd/system/hutchd.service.d
systemctl daemon-reload && systemctl restart hutchd

# Starts that are under way when systemd re-executes are not lost.
(for _ in 1 2 3 4 5 6; do systemctl daemon-reexec && sleep 0.5; done) &
while kill -0 $! 2>/dev/null; do says new alice timeout 30 hutch run --memory 100M -- echo new; done
wait $!

# Removal ends the tasks, even those of a stopped service, and leaves only the data.
systemctl stop hutchd
says "$pid" pgrep -fx 'sleep 7001'
dpkg -r hutch
test -z "$(systemctl list-units --all --no-legend 'hutch*')"
test -z "$(find /sys/fs/cgroup /etc/systemd -name 'hutch*')"
test -z "$(losetup --list)$(nft list tables)$(pgrep 'hutch|sleep')"
test -s /var/lib/hutch/log.jsonl
test -z "$(journalctl --quiet --unit hutchd --grep ' ERROR ')"
test -z "$(journalctl --quiet --identifier systemd --grep "hutch_.*Failed with result 'signal'")"
set +x
