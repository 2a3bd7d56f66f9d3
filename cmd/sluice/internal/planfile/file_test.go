package planfile

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/admin"
)

func open(text string, options Options) (*File, error) {
	options.Plans = append(options.Plans, "free", "pro")
	return Open(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), options)
}

func read(text string, options Options) (all []admin.Assignment, _ error) {
	f, err := open(text, options)
	if err != nil {
		return nil, err
	}
	for row, err := range f.Rows() {
		if err != nil {
			return nil, err
		}
		all = append(all, row.Assignment)
	}
	return all, nil
}

func TestAFileMayBeSavedAsPeopleSaveIt(t *testing.T) {
	excel, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Key\tPlan\r\n007\tpro\r\nZoë Ltd\tfree\r\n")
	if err != nil {
		t.Fatal(err)
	}
	want := []admin.Assignment{{Key: "007", Plan: "pro"}, {Key: "Zoë Ltd", Plan: "free"}}
	for _, text := range []string{
		"007,pro\nZoë Ltd,free",
		"\ufeffkey,plan\r\n007,pro\r\nZoë Ltd,free\r\n",
		excel,
		"007;pro\rZoë Ltd;free\r",
		"007|pro\nZoë Ltd|free\n",
		"sep=;\nCustomers, by plan;\n\nCustomer;Tier;\n007;pro;\n;;\nZoë Ltd;free;\n",
		"\"key\",\"plan\"\n\"007\", \"pro\"\n\"Zoë Ltd\",\"free\"\n",
		"\n  007 , pro \n \t \nZoë Ltd\u00a0,\tfree\n\n",
		"Plan name,Since,API key\npro,2020,007\nfree,,Zoë Ltd\n",
		"key,plan\n007,pro\n\ufeffkey,plan\nZoë Ltd,free\n",
	} {
		if got, err := read(text, Options{}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestAKeyMayLookLikeAHeadingOrHoldASeparator(t *testing.T) {
	for text, key := range map[string]string{"plan,pro": "plan", "key,pro": "key", "a,b;pro": "a,b", "a;b,pro": "a;b", "#7,pro": "#7"} {
		if got, err := read(text, Options{}); err != nil || !slices.Equal(got, []admin.Assignment{{Key: key, Plan: "pro"}}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestADoubtfulFileIsRefusedWithItsLineAndARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"\n \n":                            "it is empty",
		"a,pro\n\nb,por":                   `line 3: no quota has a plan "por"; did you mean "pro"?`,
		"customer;level\na;pro":            `line 1: no quota has a plan "level"; if this line is a header`,
		"pro,a":                            "line 1: no quota has a plan \"a\"; if the plans come first",
		"a,pro\nb;pro":                     `line 2: "b;pro" has no ','`,
		"a\nb,pro":                         `line 1: "a" has no ','`,
		"a,pro\nb,Inc,pro":                 "line 2: it has 3 columns",
		"a,pro\nb,":                        "line 2: key \"b\" has no plan; give it one, or pass --unset-empty",
		"a,pro\n,pro":                      "line 2: the key is empty",
		"a,pro\n\"b,pro\nc,pro":            "line 2: a quote is out of place",
		"\"a\nb\",pro\nc*,pro":             `line 3: "c*" looks like a pattern`,
		"a,pro\nZo\xeb,pro":                "line 2: the key \"Zo\\xeb\" is not UTF-8",
		"a\x00,\x00p\x00r\x00o\x00":        "line 1 has NUL bytes",
		"1.23457e+15,pro":                  "line 1: the key 1.23457e+15 looks like a number that a spreadsheet has rounded",
		"1,23457E+15;pro":                  "line 1: the key 1,23457E+15 looks like a number that a spreadsheet has rounded",
		"id,name,plan\n1,a,pro":            "line 1: the header has 3 columns, and none is named key",
		"user,key,plan\n1,a,pro":           "line 1: several columns",
		"a,pro\nb,free\na,pro\na,free":     `line 4: key "a" has plan "free" here, and "pro" on line 1; keep one of the two lines, or pass --keep-last`,
		strings.Repeat("k", 1025) + ",pro": "line 1: the key is longer",
		"a,pro\n\"" + strings.Repeat("b,pro\n", maxRecord): "line 2: it does not end within 1MiB",
	} {
		if _, err := open(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	if _, err := open("a,tier\n", Options{Plans: []string{"tier"}}); err == nil || !strings.Contains(err.Error(), "line 1 could be a header") {
		t.Errorf("a plan that is named like a column: got %v", err)
	}
}

func TestOptionsSettleWhatIsDoubtful(t *testing.T) {
	got, err := read("a,pro\na,free\nb,\n", Options{KeepLast: true, UnsetEmpty: true})
	if want := []admin.Assignment{{Key: "a", Plan: "pro"}, {Key: "a", Plan: "free"}, {Key: "b"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARepeatIsFoundWhicheverPassHasItsKey(t *testing.T) {
	f, err := open("a,pro\nb,pro\na,free\n", Options{KeepLast: true})
	if err != nil {
		t.Fatal(err)
	}
	for passes := range uint64(20) {
		if err := f.checkRepeats(passes + 1); err == nil || !strings.Contains(err.Error(), "line 3") {
			t.Errorf("in %d passes: got %v", passes+1, err)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "key", "plan", " ", ",", ";", "\t", `"`, "\r", "\n", "\x00", "\ufeff", "\ufffd", "é", "1E+5", "#"})
	keys := rapid.Map(rapid.SliceOfN(parts, 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		var want []admin.Assignment
		text, plan := Header+"\n", rapid.SampledFrom([]string{"pro", "plan", `a;"b`}).Draw(t, "plan")
		for _, key := range rapid.SliceOf(keys).Draw(t, "keys") {
			want = append(want, admin.Assignment{Key: key, Plan: plan})
			text += Format(want[len(want)-1]) + "\n"
		}
		if got, err := read(text, Options{Plans: []string{plan}}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v", text, got, err)
		}
	})
}

func TestALongPipeCanBeReadTwiceAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	text := strings.Repeat("shop,pro\n", maxHeld/8)
	go func() {
		defer in.Close()
		fmt.Fprint(in, text)
	}()
	content, discard, err := Rereadable(out)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if got, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size())); err != nil || string(got) != text {
			t.Errorf("got %d of %d bytes, %v", len(got), len(text), err)
		}
	}
	discard()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
