package display_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

func TestQuote(t *testing.T) {
	for key, want := range map[string]string{
		"/a b/é/東京": "/a b/é/東京", `a"b\n`: `a"b\n`,
		"\x1b[2J": `"\x1b[2J"`, "a\tb": `"a\tb"`, "\x7f": `"\x7f"`, "\u009b": `"\u009b"`, "\u202eabc": `"\u202eabc"`,
		"\x9b": `"\x9b"`, "a ": `"a "`, `"a"`: `"\"a\""`,
	} {
		assert.Equal(t, want, display.Quote(key))
	}
}

func TestJSONEscapesWhatATerminalObeys(t *testing.T) {
	const key = "<é>\n\x1b\x7f\u009b\u202e\U000e0041"
	var out strings.Builder
	require.NoError(t, display.JSON(&out, key))
	assert.Equal(t, `"<é>\n\u001b\u007f\u009b\u202e\udb40\udc41"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	assert.Equal(t, key, back)
}
