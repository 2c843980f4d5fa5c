package secret

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	specialCharacterSecret = `p@ss wörd/"<&>'%41+end`
	pemSecret              = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj\nAgEAAoIBAQC7VJTUt9Us8cKjMzEfYyjiWA4R4\n-----END KEY-----"
)

func newMaskWith(secrets ...string) *Mask {
	mask := &Mask{}
	for _, secret := range secrets {
		mask.Add(secret)
	}
	return mask
}

func listMaskCases() map[string]string {
	jsonSecret, _ := json.Marshal(specialCharacterSecret)
	cases := map[string]string{
		"a " + specialCharacterSecret + " b":                     "a *** b",
		"?q=" + url.QueryEscape(specialCharacterSecret) + "&x":   "?q=***&x",
		"/" + url.PathEscape(specialCharacterSecret) + "/":       "/***/",
		strings.ToLower(url.QueryEscape(specialCharacterSecret)): "***",
		string(jsonSecret):                                 `"***"`,
		strconv.Quote(specialCharacterSecret):              `"***"`,
		`"p@ss w\u00f6rd/\"<&>'%41+end"`:                   `"***"`,
		`declare -x P="p@ss wörd/\"<&>'%41+end"`:           `declare -x P="***"`,
		`p@ss\ wörd/\"\<\&\>\'%41+end`:                     "***",
		`KeyError: 'p@ss wörd/"<&>\'%41+end'`:              "KeyError: '***'",
		"key:\n" + pemSecret + "\nafter\n":                 "key:\n***\nafter\n",
		"> AgEAAoIBAQC7VJTUt9Us8cKjMzEfYyjiWA4R4\r\n":      "> ***\r\n",
		"{'user': 'reporter', 'clientSecret': 'inner-99'}": "{'user': 'reporter', 'clientSecret': '***'}",
		"Bearer 73914682 listed-7 nested-5":                "Bearer *** *** ***",
		"abcdefabcdef|abcdefgh":                            "******|***",
		"postgres://app:p@w:d@db:5432/x?a=b@c next":        "postgres://app:***@db:5432/x?a=b@c next",
		"redis://:hunter2@cache":                           "redis://:***@cache",
		"> authorization: Bearer xyz\r\n> Host: h\r\n":     "> authorization: ***\r\n> Host: h\r\n",
		"curl -H 'Proxy-Authorization: Basic eA==' url":    "curl -H 'Proxy-Authorization: ***' url",
		`{"Set-Cookie": "a=\"b\"; Path=/", "next": 1}`:     `{"Set-Cookie": "***", "next": 1}`,
		`{"cookie":["a=b"],"n":1}`:                         `{"cookie":[***],"n":1}`,
		"POST /services/T000/B000/XXXX failed":             "POST *** failed",
		"password s3cr3t/pw, or s3cr3t%2Fpw, was refused":  "password ***, or ***, was refused",
	}
	for _, nonSecret := range []string{
		"http://host:8080/a@b", "ssh://git@host/x", "12:30:00", "100%", "supercookie: 1", `{"cookie": null}`, "p@ss", "Cookie: ***",
	} {
		cases[nonSecret] = nonSecret
	}
	return cases
}

func newFullMask() *Mask {
	return newMaskWith(specialCharacterSecret, pemSecret, "abcdef", "defgh", `{"db": {"user": "reporter", "clientSecret": "inner-99"}, "token_type": "Bearer",
		"dbPass": 73914682, "tokens": ["listed-7"], "stored": "{\"password\": \"nested-5\"}"}`,
		"https://hooks.example.com/services/T000/B000/XXXX", "mysql://app:s3cr3t%2Fpw@db/sales")
}

func TestMaskText(t *testing.T) {
	mask := newFullMask()
	for text, expected := range listMaskCases() {
		if got := mask.Text(text); got != expected {
			t.Errorf("%q: got %q, expected %q", text, got, expected)
		}
		if contains := mask.Contains(text); contains != (text != expected) {
			t.Errorf("Contains(%q) is %v", text, contains)
		}
	}
}

func TestMaskStreamIsIndependentOfChunkSize(t *testing.T) {
	mask, random := newFullMask(), rand.New(rand.NewPCG(1, 2))
	for text, expected := range listMaskCases() {
		padding := strings.Repeat("pad ", 40)
		text, expected = padding+text+"\n"+text, padding+expected+"\n"+expected
		for maxChunkSize := 1; maxChunkSize < 30; maxChunkSize++ {
			stream, got := MaskStream{Mask: mask}, ""
			for rest := text; rest != ""; {
				n := min(1+random.IntN(maxChunkSize), len(rest))
				stream.Buffer, rest = stream.Buffer+rest[:n], rest[n:]
				got += stream.Flush(len(stream.Buffer), false)
			}
			if got += stream.Flush(len(stream.Buffer), true); got != expected {
				t.Fatalf("%q in chunks of up to %d bytes: got %q", text, maxChunkSize, got)
			}
		}
	}
}

func TestMaskMatchesBase64AtAnyOffset(t *testing.T) {
	secret := strings.Repeat("0123456789?>~", 6)
	mask := newMaskWith(secret)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, before := range []string{"", "u", "u:", "us:"} {
			encoded := encoding.EncodeToString([]byte(before + secret + "\n"))
			for _, text := range []string{encoded, url.QueryEscape(encoded), encoded[:76] + "\n" + encoded[76:]} {
				if got := mask.Text(text); len(got) > 16 {
					t.Errorf("%q: got %q", text, got)
				}
			}
		}
	}
}

func TestMaskStreamFlushesCompleteLines(t *testing.T) {
	stream := MaskStream{Mask: newFullMask()}
	for c := range byte(128) {
		line := "ends in " + string(rune(c)) + "\n"
		stream.Buffer += line
		if got := stream.Flush(len(stream.Buffer), false); got != line {
			t.Fatalf("%q: got %q", line, got)
		}
	}
}

func TestMaskParams(t *testing.T) {
	t.Setenv("HOOK", "a-declared-secret")
	flow := &engine.Flow{File: t.TempDir() + "/flow.star", Secrets: []string{"HOOK"}}
	params, _ := value.ParseJSON([]byte(
		`{"db":"mysql://a:b@c/d","api_token":"abc","max_tokens":5,"in":["a-declared-secret"],"h":{"Cookie":"a=b"}}`))
	flow.Inputs.Params = params.(value.Dict)
	got := string(value.AppendStored(nil, MaskParams(flow)))
	if expected := `{"db":"mysql://a:***@c/d","api_token":"***","max_tokens":5,"in":["***"],"h":{"Cookie":"***"}}`; got != expected {
		t.Errorf("got %s", got)
	}
}

func generateCookies(count int) []string {
	random, secrets := rand.New(rand.NewPCG(3, 4)), make([]string, count)
	for i := range secrets {
		secrets[i] = strconv.FormatUint(random.Uint64(), 36) + strconv.FormatUint(random.Uint64(), 36)
	}
	return secrets
}

func TestMaskDistinguishesManySecrets(t *testing.T) {
	secrets := generateCookies(2000)
	mask := newMaskWith(secrets...)
	for _, secret := range secrets {
		text := secret[:len(secret)-1] + " " + secret + " " + base64.RawURLEncoding.EncodeToString([]byte(secret))
		if got, found := mask.Text(text), mask.FindSecrets(text); got != secret[:len(secret)-1]+" *** ***" || len(found) != 1 || found[0] != secret {
			t.Fatalf("%q: got %q, with the secrets %q", text, got, found)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat(`{"id": 12345, "name": "Ada Lovelace", "city": "London", "note": "paid in full"}`+"\n", 1000)
	for _, count := range []int{0, 3, 5000} {
		b.Run(strconv.Itoa(count)+" secrets", func(b *testing.B) {
			mask := newMaskWith(generateCookies(count)...)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				mask.Contains(text)
			}
		})
	}
}
