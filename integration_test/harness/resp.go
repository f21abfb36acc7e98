package harness

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
)

// request is the commands that a client sent at one go, usually a pipeline.
type request struct {
	raw      []byte
	commands int
	write    bool // some command offers a batch to a bucket
}

func readRequest(r *bufio.Reader) (request, error) {
	var req request
	var raw bytes.Buffer
	for req.commands == 0 || r.Buffered() > 0 {
		args, err := copyValue(&raw, r, nil)
		if err != nil {
			return req, err
		}
		req.commands++
		req.write = req.write || offersBatch(args)
	}
	req.raw = raw.Bytes()
	return req, nil
}

// offersBatch recognises the bucket write script by the arguments after its keys:
// the mark's field, a version that is empty if there is no batch, and the kind.
func offersBatch(args []string) bool {
	if len(args) < 3 || !strings.HasPrefix(strings.ToLower(args[0]), "eval") {
		return false
	}
	keys, _ := strconv.Atoi(args[2])
	rest := args[min(len(args), 3+keys):]
	return len(rest) > 2 && rest[1] != "" && (rest[2] == "add" || rest[2] == "reset")
}

// roundTrip sends a request and returns the replies to all of its commands.
func roundTrip(server *bufio.ReadWriter, req request) ([]byte, error) {
	_, _ = server.Write(req.raw) // Flush repeats the error
	if err := server.Flush(); err != nil {
		return nil, err
	}
	var reply bytes.Buffer
	for range req.commands {
		if _, err := copyValue(&reply, server.Reader, nil); err != nil {
			return nil, err
		}
	}
	return reply.Bytes(), nil
}

// copyValue copies one RESP2 or RESP3 value, and appends its bulk strings to texts.
func copyValue(dst *bytes.Buffer, r *bufio.Reader, texts []string) ([]string, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return nil, err
	}
	dst.WriteString(line)
	kind := line[0]
	if !strings.ContainsRune("$=!*~%", rune(kind)) {
		return texts, nil
	}
	size, err := strconv.Atoi(strings.TrimSpace(line[1:]))
	if err != nil || size < 0 {
		return texts, err
	}
	switch kind {
	case '$', '=', '!':
		start := dst.Len()
		if _, err := io.CopyN(dst, r, int64(size+len("\r\n"))); err != nil {
			return nil, err
		}
		return append(texts, string(dst.Bytes()[start:start+size])), nil
	case '%':
		size *= 2
	}
	for range size {
		if texts, err = copyValue(dst, r, texts); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
