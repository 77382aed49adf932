package wire

// Nullable gives the protocol's null for an empty string.
func Nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Text is the reverse of Nullable.
func Text(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}
