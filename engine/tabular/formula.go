package tabular

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// FormulaPolicy is the treatment of a text cell of a CSV file that a spreadsheet program would evaluate.
// The zero value rejects it.
type FormulaPolicy string

const (
	EscapeFormulas FormulaPolicy = "escape"
	KeepFormulas   FormulaPolicy = "keep"
)

// FormulasParam declares the argument that selects a FormulaPolicy.
var FormulasParam = action.Param{Name: "formulas", Type: action.String,
	Doc: `For CSV text that a spreadsheet would evaluate, such as =A1: "escape" prefixes an apostrophe, and "keep" writes it unchanged. ` +
		`By default, saving it is an error.`}

func (p FormulaPolicy) Check() error {
	if p != "" && p != EscapeFormulas && p != KeepFormulas {
		return fmt.Errorf(`formulas is %q; expected "escape" or "keep"`, string(p))
	}
	return nil
}

// callOrReference matches a function call, a DDE link (program|topic!item) or a reference to a sheet.
var callOrReference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\pL[\pL\pN_.]*\(|\S\||\|\S|\|.*!|[\pL\pN_'\]]![\pL$']`)
})

func isFormula(cell Cell) bool {
	text := cell.Text
	if len(text) < 2 || text[0] > '@' || cell.Kind != Text && cell.Kind != Quoted {
		return false
	}
	if text = bytes.TrimLeft(text, "\t\r\n"); len(text) < 2 {
		return false
	}
	return text[0] == '=' || (text[0] == '+' || text[0] == '-' || text[0] == '@') && callOrReference().Match(text)
}

// apply returns the cells to write. If p rejects one of them, it returns cells and an error.
func (p FormulaPolicy) apply(cells []Cell) ([]Cell, error) {
	index := slices.IndexFunc(cells, isFormula)
	if index < 0 || p == KeepFormulas {
		return cells, nil
	} else if p != EscapeFormulas {
		return cells, DataError{fmt.Errorf(`column %d: a spreadsheet would evaluate the text as a formula; `+
			`set formulas="escape" for spreadsheets or formulas="keep" for other programs`, index+1)}
	}
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if isFormula(cell) {
			cells[i].Text = append([]byte("'"), cell.Text...)
		}
	}
	return cells, nil
}
