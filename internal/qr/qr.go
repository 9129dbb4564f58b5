// Package qr makes QR codes, as rows of 1 for dark and 0 for light.
package qr

import "github.com/skip2/go-qrcode"

// Encode returns the code for a text, with its margin.
func Encode(text string) (rows []string, _ error) {
	code, err := qrcode.New(text, qrcode.Low)
	if err != nil {
		return nil, err
	}
	for _, dark := range code.Bitmap() {
		row := make([]byte, len(dark))
		for i := range dark {
			row[i] = map[bool]byte{false: '0', true: '1'}[dark[i]]
		}
		rows = append(rows, string(row))
	}
	return rows, nil
}
