// Package screen shows a demo: as a picture that is redrawn on a terminal, and as a list of events anywhere else.
package screen

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A picture fits a terminal of this size, and leaves room for a closing message and the prompt.
const (
	Width  = 80
	Height = 24
)

// Style is an SGR parameter.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Purple Style = "35"
	Cyan   Style = "36"
)

// The picture is drawn on the alternate screen, where keys that are typed meanwhile cannot displace it.
const (
	enter = "\x1b[?1049h\x1b[?25l"
	leave = "\x1b[?25h\x1b[?1049l"
)

// Screen is for one goroutine. Draw and Close report the first failure to write.
type Screen struct {
	out          io.Writer
	live, colour bool
	picture      string
	err          error
}

// New returns a screen that redraws if out is a terminal that is large enough, in colour unless NO_COLOR is set.
func New(out io.Writer) *Screen {
	s := &Screen{out: out}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		width, height, err := term.GetSize(int(file.Fd()))
		s.live = err == nil && width >= Width && height >= Height
		s.colour = err == nil && os.Getenv("NO_COLOR") == ""
	}
	return s
}

func (s *Screen) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.out, text)
	}
}

// Paint returns text in a style.
func (s *Screen) Paint(style Style, text string) string {
	if !s.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Log prints a line, unless the screen is one that redraws.
func (s *Screen) Log(line string) {
	if !s.live {
		s.write(line + "\n")
	}
}

// Draw replaces the picture. A screen that does not redraw shows only the last one.
func (s *Screen) Draw(lines []string) error {
	picture := strings.Join(lines, "\n") + "\n"
	if s.live && s.picture == "" {
		s.write(enter)
	}
	if s.live && picture != s.picture {
		s.write("\x1b[H" + strings.ReplaceAll(picture, "\n", "\x1b[K\n") + "\x1b[J")
	}
	s.picture = picture
	return s.err
}

// Close restores the terminal, and prints the last picture and then some closing lines for good.
func (s *Screen) Close(closing ...string) error {
	switch {
	case s.picture == "":
	case s.live:
		s.write(leave + "\r\x1b[K" + s.picture)
	default:
		s.write("\n" + s.picture)
	}
	for _, line := range closing {
		s.write(line + "\n")
	}
	return s.err
}
