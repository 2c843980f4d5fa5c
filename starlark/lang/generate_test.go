package lang

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// programGenerator writes random programs in the whole dialect, with irregular layout and numbered comments.
type programGenerator struct {
	*rand.Rand
	commentCount int
	// bracketDepth is positive where a line break is allowed.
	bracketDepth int
}

func (g *programGenerator) choose(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *programGenerator) generateComment() string {
	g.commentCount++
	return fmt.Sprintf("# comment %d;%s", g.commentCount, g.choose("", " it's", ` "while`, " (", " Ā_ \\"))
}

func (g *programGenerator) generateSpace() string {
	switch n := g.IntN(40); {
	case n == 0 && g.bracketDepth == 0:
		return " \\\n  "
	case n == 0:
		return " " + g.generateComment() + "\n"
	case n == 1 && g.bracketDepth > 0:
		return "\n " + g.generateComment() + "\n\t"
	case n < 5 && g.bracketDepth > 0:
		return g.choose("\n", "\n\n   ")
	}
	return g.choose(" ", " ", "  ", "\t")
}

func (g *programGenerator) generateName() string {
	return g.choose("a", "b", "r", "rb", "_", "größe", "cast", "type", "isinstance", "while_", "None")
}

// expand replaces E, B, P, N and spaces in pattern with an expression, an operation, a primary, a name and whitespace.
func (g *programGenerator) expand(pattern string, depth int) string {
	var out strings.Builder
	for _, r := range pattern {
		switch r {
		case 'E':
			out.WriteString(g.generateExpression(depth - 1))
		case 'B':
			out.WriteString(g.generateOperation(depth - 1))
		case 'P':
			out.WriteString(g.generatePrimary(depth - 1))
		case 'N':
			out.WriteString(g.generateName())
		case ' ':
			out.WriteString(g.generateSpace())
		case '(', '[', '{':
			g.bracketDepth++
			out.WriteRune(r)
		case ')', ']', '}':
			g.bracketDepth--
			out.WriteRune(r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (g *programGenerator) generatePrimary(depth int) string {
	if depth <= 0 || g.IntN(3) == 0 {
		return g.choose(g.generateName(), g.generateName(), "0", "12", "0x1E", "0o17", "0b1", "1.5", ".5", "1.", "1e-3", "123456789012345678901234567890",
			`""`, `''`, `'a'`, `'it\'s'`, `'"'`, `"# while\t\x41\u00e9\101"`, `r'\d'`, `r"\""`, `b"\xff"`, `b'a'`, `rb'\w'`, `"😀"`,
			"'''a\n\tb  \n'''", "\"\"\"\nwhile x:\n\n\n  '\"\"\"", "'a\\\nb'")
	}
	return g.expand(g.choose("(E)", "( E )", "()", "(E,)", "( E, E )", "[]", "[ ]", "[E]", "[ E, E, ]", "{}", "{E:E}", "{ E : E, E: E }",
		"N()", "N( )", "P(E)", "N( E, N = E, *E, **E )", "N(N=E,)", "P .N", "N.N(E)", "P[E]", "N[ E ]", "N[E, E]", "N[:]", "N[E:]", "N[ :E]", "N[E:E: E]", "N[::]",
		"[E for N in B]", "[ E for N, N in B if B for (N, N) in B ]", "{E: E for N in B if B}"), depth)
}

func (g *programGenerator) generateOperation(depth int) string {
	arithmetic := func() string { return g.choose("+", "-", "*", "/", "//", "%", "|", "&", "^", "<<", ">>") }
	comparison := g.choose("==", "!=", "<", "<=", ">", ">=", "in", "not in")
	if depth <= 0 {
		return g.generatePrimary(0)
	}
	return g.expand(g.choose("P", "P", "P", "P "+arithmetic()+" P", "P "+arithmetic()+"P "+arithmetic()+" -P", "P "+comparison+" P", "not P "+comparison+" P",
		"B and B", "B or B", "not B", "-P", "~ -P", "+P "+arithmetic()+" P"), depth+g.IntN(2))
}

func (g *programGenerator) generateExpression(depth int) string {
	if depth <= 0 || g.IntN(4) > 0 {
		return g.generateOperation(depth)
	}
	return g.expand(g.choose("B if B else E", "lambda : E", "lambda N, N = E, *N, **N : E"), depth)
}

func (g *programGenerator) generateSimpleStatement() string {
	if g.IntN(12) == 0 {
		return g.expand(g.choose(`load("x.star", "b", "a")`, `load( 'x.star', z = "b", 'cast', )`, `load("x.star", cast = "a")`), 0)
	}
	return g.expand(g.choose("E", "N = E", "N=E", "N, N = E, E", "(N, N) = E", "N[E] += E", "N.N //= E", "N <<= E", "N |= E", "return", "return E", "return E, E",
		`return"a"`, "pass", "break", "continue", "N = E; E"), 3)
}

func (g *programGenerator) generateLineEnd() string {
	return g.choose("\n", "\n", "\n", "  \n", "\n\n\n")
}

func (g *programGenerator) generateBlock(indentation string, depth int) string {
	var out strings.Builder
	for range 1 + g.IntN(3) {
		if g.IntN(6) == 0 {
			out.WriteString(g.choose(indentation, "", indentation+"  ") + g.generateComment() + g.generateLineEnd())
		}
		if depth == 0 || g.IntN(2) == 0 {
			out.WriteString(indentation + g.generateSimpleStatement() + g.generateSuffix())
			continue
		}
		headers := g.choose("if E:", "if E:|else:", "if E :|elif E:|else :", "while E:", "while(E):", "for N in E:", "for N, N in E, E:", "def N():", "def N( N, N = E, *, N, **N ):")
		for header := range strings.SplitSeq(headers, "|") {
			out.WriteString(indentation + g.expand(header, 2))
			if g.IntN(5) == 0 {
				out.WriteString(" " + g.generateSimpleStatement() + g.generateSuffix())
			} else {
				out.WriteString(g.generateSuffix() + g.generateBlock(indentation+g.choose(" ", "  ", "    ", "\t"), depth-1))
			}
		}
	}
	return out.String()
}

// generateSuffix returns the end of a line, sometimes with a comment.
func (g *programGenerator) generateSuffix() string {
	if g.IntN(8) == 0 {
		return " " + g.generateComment() + g.generateLineEnd()
	}
	return g.generateLineEnd()
}
