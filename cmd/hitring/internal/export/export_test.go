package export

import (
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

func entries(last error, keys ...string) iter.Seq2[aggregator.Entry, error] {
	return func(yield func(aggregator.Entry, error) bool) {
		for _, key := range keys {
			if !yield(aggregator.Entry{Key: key, Count: 7}, nil) {
				return
			}
		}
		if last != nil {
			yield(aggregator.Entry{}, last)
		}
	}
}

func written(t *testing.T, f Format, keys ...string) string {
	var out strings.Builder
	n, err := f.Write(&out, entries(nil, keys...))
	require.NoError(t, err)
	assert.EqualValues(t, len(keys), n)
	return out.String()
}

func TestKeysStayTextInASpreadsheet(t *testing.T) {
	for key, cell := range map[string]string{
		"/login": `"/login"`, "user:42": `"user:42"`, "marketing:1": `"marketing:1"`, "ключ": `"ключ"`, `a;=1+1,"b"`: `"a;=1+1,""b"""`,
		"=1+1": `"'=1+1"`, "+1": `"'+1"`, "-1": `"'-1"`, "@x": `"'@x"`, "  =1": `"'  =1"`, "＝1": `"'＝1"`, "'a": `"''a"`,
		"007": `"'007"`, "1e5": `"'1e5"`, "2027-01-02": `"'2027-01-02"`, "MARCH1": `"'MARCH1"`, "True": `"'True"`,
	} {
		assert.Equal(t, "key,count,key_base64\n"+cell+",7,\n", written(t, CSV, key))
	}
}

func TestAnyBytesSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "'", `"`, `\`, ",", " ", "=", "\r", "\n", "\t", "\x00", "\x1b", "\xff", "é", "\u202e", "\ufffd", "😀"}
	keys := make([]string, 3000)
	for i := range keys {
		for range 1 + random.IntN(4) {
			keys[i] += pieces[random.IntN(len(pieces))]
		}
	}
	asCSV, asJSON := written(t, CSV, keys...), written(t, JSONLines, keys...)
	assert.True(t, display.Printable(strings.ReplaceAll(asCSV+asJSON, "\n", "")))
	rows, err := csv.NewReader(strings.NewReader(asCSV)).ReadAll()
	require.NoError(t, err)
	lines := slices.Collect(strings.Lines(asJSON))
	for i, key := range keys {
		exact, err := base64.StdEncoding.DecodeString(rows[i+1][2])
		require.NoError(t, err)
		require.Equal(t, key, cmp.Or(string(exact), strings.TrimPrefix(rows[i+1][0], "'")))
		var object struct {
			Key   string
			Exact []byte `json:"key_base64"`
			Count int
		}
		require.NoError(t, json.Unmarshal([]byte(lines[i]), &object))
		require.Equal(t, key, cmp.Or(string(object.Exact), object.Key))
		require.Equal(t, 7, object.Count)
	}
}

func TestAFailureLeavesNothingOrWholeLines(t *testing.T) {
	var out strings.Builder
	_, err := CSV.Write(&out, entries(io.ErrUnexpectedEOF))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Empty(t, out.String())
	_, err = JSONLines.Write(&out, entries(io.ErrUnexpectedEOF, "a"))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.JSONEq(t, `{"key":"a","count":7}`, out.String())
}
