package format_test

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/format"
)

func TestDecodeXML(t *testing.T) {
	const cafe = `{"tag":"a","namespace":"","attributes":{},"text":"café","children":[],"tail":""}`
	checkDecoder(t, format.DecodeXML, map[string]string{
		"\ufeff<?xml version=\"1.0\"?>\r\n<!DOCTYPE a>\r\n<a>c<!-- x --><![CDATA[af]]>&#233;</a>\r\n": cafe,
		"<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xe9</a>":                                   cafe,
		"<?xml version='1.0' encoding='ISO-8859-1'?><a>café</a>":                                      cafe,
		"<?xml version='1.0' encoding='UTF-16'?><a>café</a>":                                          cafe,
		`<p xmlns="urn:d" xmlns:x="urn:x" id="007" x:id="&lt;">a <x:b>00123</x:b> c</p>`: `{"tag":"p","namespace":"urn:d",` +
			`"attributes":{"xmlns":"urn:d","xmlns:x":"urn:x","id":"007","{urn:x}id":"<"},"text":"a ",` +
			`"children":[{"tag":"b","namespace":"urn:x","attributes":{},"text":"00123","children":[],"tail":" c"}],"tail":""}`,
		"":                 "error: no root element",
		"<a/>\n<b/>":       "error: line 2, .*second root element",
		"Not found":        "error: text outside the root",
		"<a>\n<b></a>":     "error: line 2, .*<b> closed by </a>",
		"<a><b/>":          "error: unexpected EOF",
		"<a>caf\xe9</a>":   "error: invalid UTF-8",
		`<a x="1" x="2"/>`: `error: duplicate attribute "x"`,
		`<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>`: "error: entity &e;",
		strings.Repeat("<a>", 600):                    "error: depth",
	})
}
