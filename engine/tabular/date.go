package tabular

import (
	"bytes"
	"time"
)

// parsedTime contains the fields of a date with an optional time.
type parsedTime struct {
	year, month, day     int
	hour, minute, second int
	// fraction is the digits of the fractional second, without trailing zeros.
	fraction []byte
	// offset is the UTC offset in seconds.
	offset           int
	hasTime, hasZone bool
	// isISO is true if the text starts with YYYY-MM-DD.
	isISO bool
	// isUnordered is true for a date such as 01/02/2024: day and month contain the first and second number, and
	// may need to be swapped.
	isUnordered  bool
	hasShortYear bool
}

// cursor is the unread rest of a text.
type cursor []byte

// readNumber consumes up to limit digits, and returns their value and count.
func (c *cursor) readNumber(limit int) (value, size int) {
	for size < limit && size < len(*c) && isDigit((*c)[size]) {
		value = 10*value + int((*c)[size]-'0')
		size++
	}
	*c = (*c)[size:]
	return value, size
}

// accept consumes the next byte if it is in set.
func (c *cursor) accept(set string) bool {
	for i := 0; i < len(set) && len(*c) > 0; i++ {
		if (*c)[0] == set[i] {
			*c = (*c)[1:]
			return true
		}
	}
	return false
}

func (c *cursor) skip(set string) {
	for c.accept(set) {
	}
}

// acceptWord consumes the next sequence of letters if it is one of words, or a prefix of one with at least three
// letters.
func (c *cursor) acceptWord(words ...string) (index int, ok bool) {
	size := 0
	for size < len(*c) && 'a' <= (*c)[size]|0x20 && (*c)[size]|0x20 <= 'z' {
		size++
	}
	for i := 0; i < len(words) && size > 0; i++ {
		if word := words[i]; size <= len(word) && size >= min(3, len(word)) && bytes.EqualFold((*c)[:size], []byte(word[:size])) {
			*c = (*c)[size:]
			return i, true
		}
	}
	return 0, false
}

func (c *cursor) readMonthName() (int, bool) {
	i, ok := c.acceptWord("january", "february", "march", "april", "may", "june", "july",
		"august", "september", "october", "november", "december")
	return i + 1, ok
}

// scanTime parses a date with the year first or last and the month as a number or an English name, followed by an
// optional time and zone.
func scanTime(text []byte) (m parsedTime, ok bool) {
	c := cursor(text)
	if _, ok := c.acceptWord("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"); ok {
		c.skip(", ")
	}
	if !m.scanDate(&c) {
		return m, false
	}
	m.isISO = len(text) >= 10 && len(text)-len(c) == 10 && text[4] == '-' && text[7] == '-'
	if len(c) > 0 {
		if !c.accept("T ,") {
			return m, false
		}
		if c.skip(" "); !m.scanTimeOfDay(&c) || !m.scanZone(&c) {
			return m, false
		}
	}
	return m, len(c) == 0
}

func (m *parsedTime) scanDate(c *cursor) bool {
	const separators = "-/. ,"
	first, firstSize := c.readNumber(4)
	if firstSize > 0 {
		c.acceptWord("st", "nd", "rd", "th")
		if !c.accept(separators) {
			return false
		}
		c.skip(" ")
	}
	month, hasMonthName := c.readMonthName()
	if !hasMonthName {
		var size int
		if month, size = c.readNumber(2); size == 0 || firstSize == 0 {
			return false
		}
	}
	if firstSize == 0 { // January 2, 2024
		c.skip(separators)
		first, firstSize = c.readNumber(2)
		c.acceptWord("st", "nd", "rd", "th")
	}
	if !c.accept(separators) {
		return false
	}
	c.skip(", ")
	last, lastSize := c.readNumber(4)
	if firstSize == 4 {
		m.year, m.month, m.day = first, month, last
		return lastSize == 1 || lastSize == 2
	}
	m.year, m.month, m.day = last, month, first
	m.isUnordered, m.hasShortYear = !hasMonthName, lastSize == 2
	return (firstSize == 1 || firstSize == 2) && (lastSize == 4 || lastSize == 2)
}

func (m *parsedTime) scanTimeOfDay(c *cursor) bool {
	var size int
	if m.hour, size = c.readNumber(2); size == 0 || !c.accept(":") {
		return false
	}
	if m.minute, size = c.readNumber(2); size == 2 && c.accept(":") {
		if m.second, size = c.readNumber(2); c.accept(".,") {
			digits := countDigits(*c)
			m.fraction, *c = bytes.TrimRight((*c)[:digits], "0"), (*c)[digits:]
		}
	}
	*c = bytes.TrimLeft(*c, " \u202f")
	if meridiem, ok := c.acceptWord("am", "pm"); ok {
		if m.hour < 1 || m.hour > 12 {
			return false
		}
		m.hour = m.hour%12 + 12*meridiem
	}
	m.hasTime = true
	return size == 2 && m.hour < 24 && m.minute < 60 && m.second < 60
}

func (m *parsedTime) scanZone(c *cursor) bool {
	c.skip(" ")
	_, m.hasZone = c.acceptWord("z", "utc", "gmt")
	sign := 1
	if c.accept("-") {
		sign = -1
	} else if !c.accept("+") {
		return true
	}
	hours, size := c.readNumber(2)
	c.accept(":")
	minutes, _ := c.readNumber(2)
	c.accept(":")
	seconds, _ := c.readNumber(2)
	m.offset, m.hasZone = sign*(3600*hours+60*minutes+seconds), true
	return size > 0 && hours < 24 && minutes < 60
}

// impliedOrder returns 'd' if the first number of m must be the day, 'm' if it must be the month, and otherwise 0.
func (m parsedTime) impliedOrder() byte {
	switch {
	case m.isUnordered && m.day > 12:
		return 'd'
	case m.isUnordered && m.month > 12:
		return 'm'
	}
	return 0
}

func (m parsedTime) isAmbiguous() bool {
	return m.isUnordered && m.impliedOrder() == 0 && m.day != m.month
}

// withOrder returns m with day and month swapped if m is unordered and first is 'm'.
func (m parsedTime) withOrder(first byte) parsedTime {
	if m.isUnordered && first == 'm' {
		m.day, m.month = m.month, m.day
	}
	return m
}

func (m parsedTime) isValidDate() bool {
	return m.month >= 1 && m.month <= 12 && m.day >= 1 &&
		(m.day <= 28 || m.day <= time.Date(m.year, time.Month(m.month+1), 0, 0, 0, 0, 0, time.UTC).Day())
}

func (m parsedTime) isMidnight() bool { return m.hour+m.minute+m.second+len(m.fraction) == 0 }

func (m parsedTime) inUTC() parsedTime {
	if m.offset != 0 {
		t := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second-m.offset, 0, time.UTC)
		m.year, m.month, m.day, m.offset = t.Year(), int(t.Month()), t.Day(), 0
		m.hour, m.minute, m.second = t.Clock()
	}
	return m
}

func appendTwoDigits(out []byte, n int) []byte { return append(out, byte('0'+n/10), byte('0'+n%10)) }

func (m parsedTime) appendDate(out []byte) []byte {
	out = appendTwoDigits(appendTwoDigits(out, m.year/100), m.year%100)
	return appendTwoDigits(append(appendTwoDigits(append(out, '-'), m.month), '-'), m.day)
}

func (m parsedTime) appendTimeOfDay(out []byte) []byte {
	out = appendTwoDigits(append(appendTwoDigits(append(appendTwoDigits(out, m.hour), ':'), m.minute), ':'), m.second)
	if len(m.fraction) > 0 {
		out = append(append(out, '.'), m.fraction...)
	}
	return out
}

func (m parsedTime) appendTimestamp(out []byte) []byte {
	return m.appendTimeOfDay(append(m.appendDate(out), ' '))
}
