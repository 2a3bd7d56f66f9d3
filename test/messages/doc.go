// Package messages tests what an operator does with single messages and keys, through the API of real nodes.
package messages
