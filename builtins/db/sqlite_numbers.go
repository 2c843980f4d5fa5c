package db

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// instruction is one row of EXPLAIN. See https://sqlite.org/opcode.html.
type instruction struct {
	opcode, p4     string
	p1, p2, p3, p5 int
}

// program is the bytecode of a statement, with the information that determines the types of its registers.
type program struct {
	instructions []instruction
	// hasNumericExtrema is true if every min() and max() is of a numeric column.
	hasNumericExtrema bool
	// forwardJumps maps the address at which branches of an expression join to those of the jumps that end them.
	forwardJumps map[int][]int
}

var (
	numberText      = compileLazily(`^\s*[-+]?(\d+\.?\d*|\.\d+)\s*$`)
	extremum        = compileLazily(`(?i)\b(?:min|max)\s*\((?:\s*(?:\w+\.)?"?(\w+)"?\s*\))?`)
	numericFunction = compileLazily(`^(count|sum|total|avg|abs|round|ceil|floor|length|instr|julianday|unixepoch|row_number|rank|dense_rank)\(`)
)

func isNumberText(cell tabular.Cell) bool {
	return cell.Kind == tabular.Text && numberText().Match(cell.Text)
}

// convertComparedText replaces each of cells that is a number as text, and that sql compares with a computed number,
// by that number. SQLite converts text only for a comparison with a column, and otherwise orders it after all numbers.
// names are those of the placeholders.
func (c sqliteConnection) convertComparedText(sql string, names []string, cells []tabular.Cell) error {
	if !slices.ContainsFunc(cells, isNumberText) {
		return nil
	}
	p := program{c.explain(sql), c.hasNumericExtrema(sql), map[int][]int{}}
	for address, op := range p.instructions {
		if (op.opcode == "Goto" || op.opcode == "NotNull") && op.p2 > address {
			p.forwardJumps[op.p2] = append(p.forwardJumps[op.p2], address)
		}
	}
	comparisonCounts := make([]int, len(cells))
	for address, op := range p.instructions {
		const affinityMask, blobAffinity = 0x47, 'A'
		if !slices.Contains([]string{"Eq", "Ne", "Lt", "Le", "Gt", "Ge"}, op.opcode) || op.p5&affinityMask > blobAffinity {
			continue
		}
		operand, other := p.listWriters(address, op.p1), p.listWriters(address, op.p3)
		if isVariable(other) {
			operand, other = other, operand
		}
		if !isVariable(operand) || !isNumberText(cells[operand[0].p1-1]) || !p.isNumeric(other) {
			continue
		}
		index := operand[0].p1 - 1
		if slices.ContainsFunc(other, func(op instruction) bool { return extremum().MatchString(op.p4) }) {
			return newComparedTextError(cells[index]) // the column's name may be an alias of text
		}
		comparisonCounts[index]++
	}
	for index, count := range comparisonCounts {
		if count == 0 {
			continue
		}
		number, isExact := tabular.Cell{Kind: tabular.Decimal, Text: bytes.TrimSpace(cells[index].Text)}.AsBinaryNumber()
		if !isExact || names[index] != "" && strings.Count(sql, names[index]) > count { // another occurrence may need the text
			return newComparedTextError(cells[index])
		}
		cells[index] = number
	}
	return nil
}

func isVariable(writers []instruction) bool {
	return len(writers) == 1 && writers[0].opcode == "Variable"
}

func newComparedTextError(cell tabular.Cell) error {
	return action.Permanent(fmt.Errorf("args has the text %q, which the SQL compares with a number; convert it with int() or float(), "+
		"or write CAST(? AS TEXT) to compare text", cell.Text))
}

// explain returns the instructions of sql without those of its triggers, or nil if sql cannot be explained.
func (c sqliteConnection) explain(sql string) (instructions []instruction) {
	prepared, _, err := c.Prepare("EXPLAIN " + sql[leadingWord().FindStringSubmatchIndex(sql)[2]:])
	if err != nil {
		return nil
	}
	defer prepared.Close()
	rowCount := 0
	_ = prepared.Run(nil, func(row []tabular.Cell) error { // running the statement reports a failed connection
		getInt := func(i int) int {
			n, _ := strconv.Atoi(string(row[i].Text))
			return n
		}
		if getInt(0) == rowCount {
			instructions = append(instructions, instruction{string(row[1].Text), string(row[5].Text), getInt(2), getInt(3), getInt(4), getInt(6)})
		}
		rowCount++
		return nil
	})
	return instructions
}

func (c sqliteConnection) hasNumericExtrema(sql string) bool {
	for _, match := range extremum().FindAllStringSubmatch(sql, -1) {
		prepared, _, err := c.Prepare("SELECT c.type FROM sqlite_schema s, pragma_table_info(s.name) c WHERE s.type = 'table' AND c.name = ? COLLATE NOCASE")
		if err != nil {
			return false
		}
		var isNumeric []bool
		name, _ := tabular.NewCell(value.String(match[1]))
		err = prepared.Run([]tabular.Cell{name}, func(row []tabular.Cell) error {
			column := newSQLiteColumn("", string(row[0].Text))
			isNumeric = append(isNumeric, column.Binary && slices.Contains([]tabular.Type{tabular.IntegerType, tabular.FloatType, tabular.DecimalType}, column.Type))
			return nil
		})
		if prepared.Close(); err != nil || isNumeric == nil || slices.Contains(isNumeric, false) {
			return false
		}
	}
	return true
}

// listWriters returns the instructions that may compute the value of register at address, one for each branch of a CASE or
// coalesce(). The search wraps around, because constants are loaded at the end of the program.
func (p program) listWriters(address, register int) (writers []instruction) {
	visited := map[[2]int]bool{}
	var search func(address, register int)
	search = func(address, register int) {
		for ; !visited[[2]int{address, register}]; address = (address + len(p.instructions) - 1) % len(p.instructions) {
			visited[[2]int{address, register}] = true
			for _, jump := range p.forwardJumps[address] {
				search(jump, register)
			}
			op := p.instructions[(address+len(p.instructions)-1)%len(p.instructions)]
			if (op.opcode == "Copy" || op.opcode == "SCopy") && op.p2 <= register && register <= op.p2+op.p3 {
				register += op.p1 - op.p2
			} else if op.getTarget() == register {
				if !slices.Contains(writers, op) {
					writers = append(writers, op)
				}
				return
			}
		}
	}
	search(address, register)
	return writers
}

// getTarget returns the register that op writes, or -1.
func (op instruction) getTarget() int {
	switch op.opcode {
	case "AggFinal", "Cast":
		return op.p1
	case "Variable", "Count", "Integer", "Int64", "Real", "String8", "Blob", "Null", "Rowid", "IdxRowid":
		return op.p2
	case "Add", "Subtract", "Multiply", "Divide", "Remainder", "Function", "PureFunc", "AggValue", "Column", "VColumn", "Concat":
		return op.p3
	}
	return -1
}

// isNumeric reports whether one of writers computes a number, and the others do too or load a number or NULL.
func (p program) isNumeric(writers []instruction) (isComputed bool) {
	for _, op := range writers {
		switch op.opcode {
		case "Integer", "Int64", "Real", "Null":
			continue
		case "Add", "Subtract", "Multiply", "Divide", "Remainder", "Count":
		case "AggFinal", "AggValue", "Function", "PureFunc":
			if !numericFunction().MatchString(op.p4) && (!p.hasNumericExtrema || !extremum().MatchString(op.p4)) {
				return false
			}
		default:
			return false
		}
		isComputed = true
	}
	return isComputed
}
