//! Buffers that the kernel pins keep their pages.

programs!(pinned_buffer_survives_userfaultfd.warm().without_report());
