//go:build !sdk

package conformance

var sdkLanguages []language
