package sqlite

import (
	"bytes"
	"math/big"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// DecimalOrder is the collation that orders text by numeric value. The sqlite3 program has one of the same name.
const DecimalOrder = "decimal"

func (c *Conn) addDecimalOrder() error {
	name, err := libc.CString(DecimalOrder)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.tls, name)
	return c.check(lib.Xsqlite3_create_collation(c.tls, c.db, name, lib.SQLITE_UTF8, 0, toFunctionPointer(compareDecimals)))
}

// compareDecimals sorts non-numeric text after every number, as SQLite does.
func compareDecimals(_ *libc.TLS, _ uintptr, sizeA int32, a uintptr, sizeB int32, b uintptr) int32 {
	textA, textB := libc.GoBytes(a, int(sizeA)), libc.GoBytes(b, int(sizeB))
	numberA, isA := new(big.Rat).SetString(string(textA))
	numberB, isB := new(big.Rat).SetString(string(textB))
	switch {
	case isA && isB:
		return int32(numberA.Cmp(numberB))
	case isA:
		return -1
	case isB:
		return 1
	}
	return int32(bytes.Compare(textA, textB))
}
