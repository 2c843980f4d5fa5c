package secret

import (
	"maps"
	"strings"
	"testing"
)

// FuzzDotenv checks that parsed values round-trip through their quoted form.
func FuzzDotenv(f *testing.F) {
	f.Add("# note\r\nexport A = 1 # one\r\nB=\"x\\n\ny\" # two\nC='#'\nD=")
	f.Add("A='open")
	f.Add("BARE\nA='it\\'s'\nB=${A}${C:-d} #e")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, text string) {
		values, err := parseDotenvText(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), ".env:") {
				t.Fatalf("the error has no position: %v", err)
			}
			return
		}
		maps.DeleteFunc(values, func(_, value string) bool { return strings.Contains(value, "${") }) // double quotes would expand it
		var written strings.Builder
		for name, value := range values {
			if strings.Contains(name+value, "\x00") {
				t.Fatalf("%q=%q contains a NUL byte", name, value)
			}
			written.WriteString(name + `="` + quote.Replace(value) + "\"\n")
		}
		if reparsed, err := parseDotenvText(written.String()); err != nil || !maps.Equal(reparsed, values) {
			t.Fatalf("%q is parsed as %q, %v", &written, reparsed, err)
		}
	})
}

// FuzzMask checks that a secret is masked in any context and for any chunk size.
func FuzzMask(f *testing.F) {
	for text := range listMaskCases() {
		f.Add(text, "\n"+text, uint8(7))
	}
	const secret = "Zq8 p/w#7vXk"
	mask := newMaskWith(secret, pemSecret)
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		text := before + secret + after
		stream, streamed := MaskStream{Mask: mask}, ""
		for rest := text; rest != ""; {
			n := min(int(size)+1, len(rest))
			stream.Buffer, rest = stream.Buffer+rest[:n], rest[n:]
			streamed += stream.Flush(len(stream.Buffer), false)
		}
		streamed += stream.Flush(len(stream.Buffer), true)
		for _, got := range []string{mask.Text(text), streamed} {
			for _, fragment := range []string{"Zq8", "7vXk"} {
				if strings.Count(got, fragment) >= strings.Count(text, fragment) {
					t.Fatalf("%q: got %q", text, got)
				}
			}
		}
	})
}
