package parse

import (
	"testing"
	"time"

	"hutch/core/api"
)

func TestDollars(t *testing.T) {
	for text, want := range map[string]api.Money{
		"5": 5_000_000, "$ 1.50": 1_500_000, ".1": 100_000, "0": 0, "2.": 2_000_000, "1,000.25": 1_000_250_000, "0.0000001": 1, "1e-2": 10_000, "0.29": 290_000,
	} {
		if got, err := Dollars(text); got != want || err != nil {
			t.Errorf("%q is %d (%v); want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,50", "1,500", "NaN", "1/2", "0x10", "1e99", "1000000001", "€5", "5 dollars", "1_0"} {
		if got, err := Dollars(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func FuzzDollarsReadBack(f *testing.F) {
	f.Add("$1,234.000005")
	f.Fuzz(func(t *testing.T, text string) {
		if amount, err := Dollars(text); err == nil {
			if again, err := Dollars(amount.String()); again != amount || amount < 0 || err != nil {
				t.Errorf("%q is %s, which reads as %d (%v)", text, amount, again, err)
			}
		}
	})
}

func TestPeriod(t *testing.T) {
	zone := time.FixedZone("", 3600)
	now := time.Date(2027, 1, 31, 12, 0, 0, 0, zone)
	for text, want := range map[string]string{
		"2027-01-05": "01-05 00:00 01-06 00:00", "2027-01-05 14:30": "01-05 14:30 01-05 14:30", "2027-01-05T00:00:00Z": "01-05 01:00 01-05 01:00",
		"Yesterday": "01-30 00:00 01-31 00:00", "2 hours ago": "01-31 10:00 01-31 10:00",
	} {
		from, to, err := Period(text, text, now)
		if got := from.In(zone).Format("01-02 15:04 ") + to.In(zone).Format("01-02 15:04"); got != want || err != nil {
			t.Errorf("%q is %s (%v); want %s", text, got, err, want)
		}
	}
	if _, _, err := Period("2027", "", now); err == nil {
		t.Error("a year was taken for seconds")
	}
}
