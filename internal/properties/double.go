package properties

import (
	"math"
	"strconv"
	"strings"
)

// FormatDouble writes x as Java does, since tools compare described values as text.
func FormatDouble(x float64) string {
	format := byte('f')
	if size := math.Abs(x); size >= 1e7 || (size < 1e-3 && size != 0) {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(x, format, -1, 64), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if !scientific {
		return digits
	}
	power, _ := strconv.Atoi(exponent)
	return digits + "E" + strconv.Itoa(power)
}
