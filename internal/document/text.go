package document

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// UTF8 gives the text of the named file as UTF-8, with Unix line ends and no byte order mark.
func UTF8(name string, data []byte) ([]byte, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		whole := len(data) - len(data)%unit
		text, err := wide.NewDecoder().Bytes(data[:whole])
		if err != nil || whole < len(data) {
			return nil, Error{name, lineAt(text, len(text)), "the text ends in the middle of a character"}
		}
		data = text
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	// Joined files have a mark at the start of each.
	for _, change := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n" + byteOrderMark, "\n"}} {
		if from := []byte(change[0]); bytes.Contains(data, from) {
			data = bytes.ReplaceAll(data, from, []byte(change[1]))
		}
	}
	// DOS tools end a file with Ctrl-Z.
	data = bytes.TrimSuffix(data, []byte{0x1a})
	for offset := 0; offset < len(data); {
		r, width := utf8.DecodeRune(data[offset:])
		switch {
		case r == utf8.RuneError && width == 1:
			return nil, Error{name, lineAt(data, offset), fmt.Sprintf("byte %#02x is not UTF-8; save the file as UTF-8 or UTF-16", data[offset])}
		case r < ' ' && r != '\n' && r != '\t':
			return nil, Error{name, lineAt(data, offset), fmt.Sprintf("the control character %U has no place in YAML or JSON", r)}
		}
		offset += width
	}
	return data, nil
}

// wideEncoding tells UTF-16 and UTF-32 by their mark, or by the zeros in a first character that is ASCII.
func wideEncoding(data []byte) (wide encoding.Encoding, unit int) {
	has := func(offset int, want string) bool {
		return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(want))
	}
	switch {
	case has(0, "\x00\x00\xfe\xff"), has(0, "\x00\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case has(0, "\xff\xfe\x00\x00"), has(1, "\x00\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case has(0, "\xfe\xff"), has(0, "\x00"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	case has(0, "\xff\xfe"), has(1, "\x00"):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
