package refusal

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	grpc "google.golang.org/grpc/codes"
)

func manual(t *testing.T, page string) string {
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualDescribesEveryCode(t *testing.T) {
	pages := manual(t, "protocol.md") + manual(t, "http.md")
	for _, code := range Codes() {
		if !strings.Contains(pages, "`"+string(code)+"`") {
			t.Errorf("neither protocol.md nor http.md has %s", code)
		}
	}
}

func TestTheManualGivesEachCodeItsHTTPStatus(t *testing.T) {
	checked := 0
	for _, row := range regexp.MustCompile(`(?m)^\| (\d{3}) \| (.*)$`).FindAllStringSubmatch(manual(t, "http.md"), -1) {
		for _, code := range Codes() {
			if row[1] == "405" || !strings.Contains(row[2], "`"+string(code)+"`") { // the router gives that status
				continue
			}
			if checked++; strconv.Itoa(code.Info().HTTP) != row[1] {
				t.Errorf("%s is %d, and the manual says %s", code, code.Info().HTTP, row[1])
			}
		}
	}
	if checked < 15 {
		t.Errorf("found only %d codes in the table of statuses", checked)
	}
}

func TestTheGRPCNumbersAreTheLibrarys(t *testing.T) {
	for ours, theirs := range map[grpc.Code]grpc.Code{
		grpcUnknown: grpc.Unknown, grpcInvalidArgument: grpc.InvalidArgument, grpcNotFound: grpc.NotFound,
		grpcAlreadyExists: grpc.AlreadyExists, grpcPermissionDenied: grpc.PermissionDenied,
		grpcResourceExhausted: grpc.ResourceExhausted, grpcFailedPrecondition: grpc.FailedPrecondition,
		grpcUnavailable: grpc.Unavailable, grpcDataLoss: grpc.DataLoss, grpcUnauthenticated: grpc.Unauthenticated,
	} {
		if ours != theirs {
			t.Errorf("%v is %d, not %d", theirs, theirs, ours)
		}
	}
}

func TestAnUnknownCodeIsAFailureNotToRetry(t *testing.T) {
	if info := Code("from_the_future").Info(); info.HTTP != 500 || info.Exit != ExitFailed || info.Retry != Never {
		t.Errorf("got %+v", info)
	}
}
