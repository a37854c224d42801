package tokenfile

import (
	"bytes"
	"io"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/juju/errors"
)

// Read parses the file at path. The error for a missing file matches
// fs.ErrNotExist.
func Read(path string) (File, error) { return read(path, nil, nil) }

// Scan is Read for a caller that keeps little of each row, and leaves Rows empty.
// A row takes the place of any earlier one with its token. After an error, none counts.
func Scan(path string, each func(Row)) (File, error) { return read(path, nil, each) }

// ReadForImport reports all that Check does about the file at path, and keeps
// only the rows that are fit for adoption.
func ReadForImport(path string) (File, error) {
	file, err := read(path, newChecker(), nil)
	if file.Ending == LikelyCut {
		last := len(file.Rows) - 1
		file.fault(file.Rows[last].Line, "the row may have lost its end; if it is whole, end it with a newline")
		file.Rows, file.Ending = file.Rows[:last], Ended
	}
	file.Rows = slices.DeleteFunc(file.Rows, func(row Row) bool {
		err := row.Validate()
		if err != nil {
			file.fault(row.Line, err.Error())
		}
		return err != nil
	})
	file.sortProblems()
	return file, err
}

func read(path string, checks *checker, each func(Row)) (File, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return File{}, err
	}
	// Nothing else holds data, and a copy would add megabytes to each reload.
	file, err := parse(unsafe.String(unsafe.SliceData(data), len(data)), checks, each)
	return file, errors.Annotatef(err, "cannot read %s", path)
}

// ReadBytes returns the content of the regular file at path, unless it is
// larger than MaxFileBytes.
func ReadBytes(path string) ([]byte, error) { return readBounded(path, Open) }

// ReadStream is ReadBytes for a command line, where path may be a pipe.
func ReadStream(path string) ([]byte, error) { return readBounded(path, os.Open) }

// Open opens a regular file. It refuses a pipe or a device, whose reader could
// wait for ever.
func Open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &os.PathError{Op: "open", Path: path, Err: errors.New("it is not a regular file")}
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func readBounded(path string, open func(string) (*os.File, error)) (data []byte, err error) {
	f, err := open(path)
	if err == nil {
		data, err = readAll(f)
		_ = f.Close()
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return data, errors.Annotatef(err, "cannot read %s", path)
}

func readAll(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxFileBytes {
		return nil, errFileTooLarge
	}
	// A pipe has no size, so the read is bounded too.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, MaxFileBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileBytes {
		return nil, errFileTooLarge
	}
	return data.Bytes(), nil
}
