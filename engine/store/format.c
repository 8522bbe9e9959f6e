#include "store/format.h"

#include "base/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool lm_format_file_write(const char *root, unsigned format, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, root, "FORMAT", status)) return false;
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) return lm_fail_errno(status, "cannot open '%s'", path.text);
    char line[sizeof LM_FORMAT_PREFIX "4294967295\n"];
    snprintf(line, sizeof line, LM_FORMAT_PREFIX "%u\n", format);
    bool ok = lm_write_at(fd, lm_bytes_of(line), 0, "the FORMAT file", status) &&
              (fsync(fd) == 0 || lm_fail_errno(status, "cannot sync the FORMAT file"));
    close(fd);
    return ok;
}
