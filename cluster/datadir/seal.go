package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// sealField ends a sealed document, and holds the CRC-32C of every byte before it.
const sealField = ",\n  \"checksum\": "

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal writes a struct as JSON that Unseal can tell from a damaged copy.
func Seal[Document any](document Document) ([]byte, error) {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return nil, err
	}
	return sealed(bytes.TrimSuffix(text, []byte("\n}"))), nil
}

func sealed(fields []byte) []byte {
	return fmt.Appendf(bytes.Clone(fields), "%s\"%08x\"\n}\n", sealField, crc32.Checksum(fields, castagnoli))
}

// Unseal reads what Seal wrote. It also reads format 1, which had no seal, and says which it met.
func Unseal[Document any](text []byte, document *Document) (hadSeal bool, err error) {
	if end := bytes.LastIndex(text, []byte(sealField)); end >= 0 {
		if !bytes.Equal(text, sealed(text[:end])) {
			return true, errors.New("its checksum does not match")
		}
		return true, json.Unmarshal(text, document)
	}
	// A seal whose name is damaged must not pass for no seal.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return false, decoder.Decode(document)
}
