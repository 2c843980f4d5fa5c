package modules

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newHashlibModule() Module {
	return Module{Name: "hashlib", Functions: []*Function{{
		Name: "hashlib.sha256", Doc: "Returns the SHA-256 digest of a string or bytes, as 64 lowercase hexadecimal digits.",
		Params: []action.Param{newTextParam("The data.")},
		run: func(args action.Args) (value.Value, error) {
			digest := sha256.Sum256([]byte(args.String("text")))
			return value.String(hex.EncodeToString(digest[:])), nil
		},
	}}}
}
