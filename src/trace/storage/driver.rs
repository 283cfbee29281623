//! An HDF5 virtual file driver that delegates all I/O to a [`Storage`].
//!
//! The callbacks are sound because HDF5 calls them only with a pointer that `open_handle` returned and `close_handle`
//! has not freed, and with buffers of the stated size.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hdf5::dataset::{AllocTime, FillTime};
use hdf5::plist::FileAccess;
use hdf5::{File, h5check};
use hdf5_sys::h5::herr_t;
use hdf5_sys::h5f::{H5F_ACC_RDONLY, H5F_ACC_RDWR, H5F_ACC_TRUNC, H5Fcreate, H5Fopen};
use hdf5_sys::h5fd::H5FDregister;
use hdf5_sys::h5i::{H5Iis_valid, hid_t};
use hdf5_sys::h5p::{H5P_DEFAULT, H5Pset_driver};

use super::Storage;

type SharedStorage = Arc<Mutex<Storage>>;

unsafe extern "C" {
    fn H5Fincrement_filesize(file: hid_t, increment: u64) -> herr_t;
}

/// An open HDF5 file and its underlying storage. Dropping it discards uncommitted writes.
pub(in crate::trace) struct Connection {
    pub file: File,
    storage: SharedStorage,
}

thread_local! {
    /// The storage that the `H5Fopen` or `H5Fcreate` on this thread opens.
    static PENDING_STORAGE: RefCell<Option<SharedStorage>> = const { RefCell::new(None) };
}

impl Connection {
    /// Opens the HDF5 file in a storage, or creates one if a writer's storage is empty.
    pub fn open(storage: Storage, access: &FileAccess) -> hdf5::Result<Self> {
        let (is_reader, is_empty) = (storage.snapshot.is_some(), storage.length == 0);
        let storage = Arc::new(Mutex::new(storage));
        PENDING_STORAGE.set(Some(storage.clone()));
        // SAFETY: we hold the library's lock, the property list and the driver are valid, and the name is a C string.
        // The returned id is a file that nothing else owns.
        let file = hdf5::sync::sync(|| unsafe {
            h5check(H5Pset_driver(access.id(), register_driver()?, std::ptr::null()))?;
            let name = c"trace".as_ptr();
            hdf5::from_id(h5check(match (is_reader, is_empty) {
                (true, _) => H5Fopen(name, H5F_ACC_RDONLY, access.id()),
                (false, false) => H5Fopen(name, H5F_ACC_RDWR, access.id()),
                (false, true) => H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access.id()),
            })?)
        });
        PENDING_STORAGE.take();
        Ok(Self { file: file?, storage })
    }

    pub fn lock_storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes everything written so far durable, atomically.
    pub fn commit(&self) -> io::Result<()> {
        let flushed = self.grow_file().and_then(|()| self.file.flush());
        flushed.map_err(|error| io::Error::other(error.to_string()))?;
        self.lock_storage().commit()
    }

    /// Readers detect a commit by the length in the superblock, so each commit must store a greater one.
    fn grow_file(&self) -> hdf5::Result<()> {
        // SAFETY: we hold the library's lock and the file's handle.
        hdf5::sync::sync(|| h5check(unsafe { H5Fincrement_filesize(self.file.id(), 8) }))?;
        // HDF5 rewrites the superblock only after an allocation at the end. This one is never written, and freed at once.
        let builder = self.file.new_dataset::<u8>().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
        builder.shape(self.file.size() as usize).create(None).map(drop)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut storage = self.lock_storage();
        // HDF5's writes during close stay in memory, since the next writer may own the file by then.
        storage.committed_end = u64::MAX;
        storage.lock = None;
    }
}

/// `H5FD_t`, followed by the driver's own field.
#[repr(C)]
struct Handle {
    /// HDF5's fields, with padding: they take 80 bytes in versions 1.10 to 2.
    base: [u64; 32],
    storage: SharedStorage,
}

/// `H5FD_class_t`. `RECENT` is 1 for HDF5 1.14 and later, which added fields, and otherwise 0. The bindings' own
/// definition lacks some of them. Callbacks that stay null are declared as `usize`.
#[repr(C)]
struct DriverClass<const RECENT: usize> {
    version_and_value: [[c_uint; 2]; RECENT],
    name: *const c_char,
    max_address: u64,
    close_degree: c_int,
    terminate_to_dxpl_free: [usize; 11],
    open: extern "C" fn(*const c_char, c_uint, hid_t, u64) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle) -> herr_t,
    compare: usize,
    query: extern "C" fn(*const Handle, &mut c_ulong) -> herr_t,
    get_type_map_to_free: [usize; 3],
    get_eoa: extern "C" fn(&Handle, c_int) -> u64,
    set_eoa: extern "C" fn(&Handle, c_int, u64) -> herr_t,
    get_eof: extern "C" fn(&Handle, c_int) -> u64,
    get_handle: usize,
    read: unsafe extern "C" fn(&Handle, c_int, hid_t, u64, usize, *mut c_void) -> herr_t,
    write: unsafe extern "C" fn(&Handle, c_int, hid_t, u64, usize, *const c_void) -> herr_t,
    vector_and_selection_io: [[usize; 4]; RECENT],
    flush: usize,
    truncate: extern "C" fn(&Handle, hid_t, bool) -> herr_t,
    lock_and_unlock: [usize; 2],
    delete_and_control: [[usize; 2]; RECENT],
    free_list_map: [c_int; 7],
}

fn register_class<const RECENT: usize>() -> hdf5::Result<hid_t> {
    let class = DriverClass::<RECENT> {
        // Values from 256 to 511 are free for unregistered drivers.
        version_and_value: [[1, 451]; RECENT],
        name: c"rheobase".as_ptr(),
        max_address: i64::MAX as u64,
        // H5F_CLOSE_WEAK.
        close_degree: 1,
        terminate_to_dxpl_free: [0; _],
        open: open_handle,
        close: close_handle,
        compare: 0,
        query: query_features,
        get_type_map_to_free: [0; _],
        get_eoa: get_allocated_end,
        set_eoa: set_allocated_end,
        get_eof: get_length,
        get_handle: 0,
        read: read_bytes,
        write: write_bytes,
        vector_and_selection_io: [[0; _]; RECENT],
        flush: 0,
        truncate: truncate_to_allocated_end,
        lock_and_unlock: [0; _],
        delete_and_control: [[0; _]; RECENT],
        // H5FD_FLMAP_DICHOTOMY, as in the default driver.
        free_list_map: [1, 1, 1, 3, 3, 1, 1],
    };
    // SAFETY: the layout is that of the library's version, which copies the structure. The name is static.
    h5check(unsafe { H5FDregister(std::ptr::from_ref(&class).cast()) })
}

/// The caller holds the library's lock.
fn register_driver() -> hdf5::Result<hid_t> {
    static DRIVER: Mutex<hid_t> = Mutex::new(-1);
    let mut driver = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: any id may be tested.
    if unsafe { H5Iis_valid(*driver) } <= 0 {
        *driver = if hdf5::library_version() >= (1, 14, 0) { register_class::<1>() } else { register_class::<0>() }?;
    }
    Ok(*driver)
}

impl Handle {
    fn lock_storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ignores the name, so HDF5 can reach no other file through this driver.
extern "C" fn open_handle(_name: *const c_char, _flags: c_uint, _access: hid_t, _max_address: u64) -> *mut Handle {
    let storage = PENDING_STORAGE.with_borrow(Clone::clone);
    storage.map_or(std::ptr::null_mut(), |storage| Box::into_raw(Box::new(Handle { base: [0; _], storage })))
}

unsafe extern "C" fn close_handle(handle: *mut Handle) -> herr_t {
    // SAFETY: see the module's comment.
    drop(unsafe { Box::from_raw(handle) });
    0
}

extern "C" fn query_features(_handle: *const Handle, features: &mut c_ulong) -> herr_t {
    const AGGREGATE_AND_BUFFER: c_ulong = 0x1f;
    // `H5Fincrement_filesize` requires this flag.
    const SUPPORTS_SWMR_IO: c_ulong = 0x1000;
    *features = AGGREGATE_AND_BUFFER | SUPPORTS_SWMR_IO;
    0
}

extern "C" fn get_allocated_end(handle: &Handle, _kind: c_int) -> u64 {
    handle.lock_storage().allocated_end
}

extern "C" fn set_allocated_end(handle: &Handle, _kind: c_int, address: u64) -> herr_t {
    handle.lock_storage().allocated_end = address;
    0
}

extern "C" fn get_length(handle: &Handle, _kind: c_int) -> u64 {
    handle.lock_storage().length
}

extern "C" fn truncate_to_allocated_end(handle: &Handle, _transfer: hid_t, _is_closing: bool) -> herr_t {
    let mut storage = handle.lock_storage();
    storage.length = storage.allocated_end;
    0
}

fn is_addressable(address: u64, size: usize) -> bool {
    address.checked_add(size as u64).is_some_and(|end| end <= i64::MAX as u64)
}

unsafe extern "C" fn read_bytes(
    handle: &Handle,
    _kind: c_int,
    _transfer: hid_t,
    address: u64,
    size: usize,
    buffer: *mut c_void,
) -> herr_t {
    if size == 0 || !is_addressable(address, size) {
        return -herr_t::from(size > 0);
    }
    // SAFETY: see the module's comment. The buffer is initialised before it becomes a slice.
    let buffer = unsafe {
        buffer.cast::<u8>().write_bytes(0, size);
        std::slice::from_raw_parts_mut(buffer.cast(), size)
    };
    handle.lock_storage().read(address, buffer).map_or(-1, |()| 0)
}

unsafe extern "C" fn write_bytes(
    handle: &Handle,
    _kind: c_int,
    _transfer: hid_t,
    address: u64,
    size: usize,
    bytes: *const c_void,
) -> herr_t {
    if size == 0 || !is_addressable(address, size) {
        return -herr_t::from(size > 0);
    }
    // SAFETY: see the module's comment.
    handle.lock_storage().write(address, unsafe { std::slice::from_raw_parts(bytes.cast(), size) });
    0
}
