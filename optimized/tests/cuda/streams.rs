//! Calls are asynchronous, and keep their order with other streams.

use setitem::cuda::cudarc::driver::CudaContext;
use setitem::cuda::{Stream, testing};
use setitem::{ErrorKind, View, ViewMut, ix};

use crate::stand_in::alone;
use crate::{allocations, download, new_stream, upload};

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_plain_write_is_one_launch_and_allocates_nothing() {
    let stream = new_stream();
    let (mut data, bytes) = (upload(&stream, &[0f32; 1024]), upload(&stream, &[3u8; 32]));
    let row = upload(&stream, &[2f32; 1024]);
    let mut writes = || {
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[32, 32]).unwrap();
        let value = View::from_cuda(&stream, &row, &[32, 32]).unwrap();
        x.assign(&ix![...], &value.permute(&[1, 0]).unwrap())
            .unwrap();
        x.fill(&ix![:, ::-2], 1.0).unwrap();
        x.assign_cast(&ix![1], &View::from_cuda(&stream, &bytes, &[32]).unwrap())
            .unwrap();
        x.assign_within(&ix![:, 2], &ix![:, 1]).unwrap();
    };
    assert_eq!(allocations(&mut writes), 0);
    assert_eq!(
        testing::observe(writes).1,
        ["transpose_4", "copy_4", "cast_1_to_4", "copy_4"]
    );
    let result = download(&stream, &data);
    assert_eq!(
        (&result[..5], result[32]),
        (&[2.0, 1.0, 1.0, 1.0, 2.0][..], 3.0)
    );
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_slice_passes_between_streams_in_order() {
    let (first, second) = (new_stream(), new_stream());
    let (mut data, mut copy) = (upload(&first, &[0u32; 4096]), upload(&first, &[0u32; 4096]));
    let mut positions = upload(&first, &[7i32]);
    ViewMut::from_cuda(&second, &mut data, &[4096])
        .unwrap()
        .fill(&ix![:], 1)
        .unwrap();
    let value = View::from_cuda(&first, &data, &[4096]).unwrap();
    let mut x = ViewMut::from_cuda(&first, &mut copy, &[4096]).unwrap();
    x.assign(&ix![:], &value).unwrap();
    let at = View::from_cuda(&first, &positions, &[1]).unwrap();
    x.fill(&ix![&at], 9).unwrap();

    // These writes must wait for the reads above.
    ViewMut::from_cuda(&second, &mut data, &[4096])
        .unwrap()
        .fill(&ix![:], 2)
        .unwrap();
    ViewMut::from_cuda(&second, &mut positions, &[1])
        .unwrap()
        .fill(&ix![:], 0)
        .unwrap();
    second.synchronize().unwrap();
    assert_eq!(download(&second, &copy)[..9], [1, 1, 1, 1, 1, 1, 1, 9, 1]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_view_older_than_the_second_stream_keeps_its_order() {
    // The first `new_stream` waits for the whole context, which would spoil another test's capture.
    alone(&[], || {
        let context = CudaContext::new(0).unwrap();
        let first = Stream::new(context.default_stream()).unwrap();
        let mut data = upload(&first, &[0u32; 4096]);
        let mut x = ViewMut::from_cuda(&first, &mut data, &[4096]).unwrap();
        let second = Stream::new(context.new_stream().unwrap()).unwrap();
        x.fill(&ix![:], 7).unwrap();
        assert!(download(&second, &data) == [7; 4096]);
    });
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn operands_that_nothing_orders_are_refused() {
    let (first, second) = (new_stream(), new_stream());
    let (mut data, value) = (upload(&first, &[0i32; 2]), upload(&first, &[1i32; 2]));
    let mut x = ViewMut::from_cuda(&first, &mut data, &[2]).unwrap();
    let value = View::from_cuda(&second, &value, &[2]).unwrap();
    for error in [x.assign(&ix![:], &value), x.fill(&ix![&value], 1)].map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::Place);
        assert!(error.to_string().contains("different streams"), "{error}");
    }
    let error = ViewMut::from_slice(&mut [0; 2], &[2])
        .unwrap()
        .fill(&ix![&value], 1)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("operands are on cpu and on cuda:0"),
        "{error}"
    );

    let untracked = CudaContext::new(0)
        .unwrap()
        .default_stream()
        .alloc_zeros::<i32>(2)
        .unwrap();
    let error = View::from_cuda(&first, &untracked, &[2]).unwrap_err();
    assert!(
        error.to_string().contains("belongs to another stream"),
        "{error}"
    );
    assert_eq!(
        download(
            &Stream::new(untracked.stream().clone()).unwrap(),
            &untracked
        ),
        [0; 2]
    );
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_host_index_need_not_outlive_the_call() {
    let stream = new_stream();
    for len in [10, 256, 257, 5000] {
        let (mut data, value) = (
            upload(&stream, &vec![0i64; len]),
            upload(&stream, &Vec::from_iter(0..len as i64)),
        );
        let mut positions = Vec::from_iter((0..len as i64).rev());
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[len]).unwrap();
        x.assign(
            &ix![&positions],
            &View::from_cuda(&stream, &value, &[len]).unwrap(),
        )
        .unwrap();
        positions.fill(0);
        assert_eq!(
            download(&stream, &data),
            Vec::from_iter((0..len as i64).rev())
        );
    }
}

#[test]
#[ignore = "needs conformance/emulate-cuda"]
fn on_the_stand_in_two_devices_do_not_mix() {
    let (near, far) = (new_stream(), Stream::shared(1).unwrap());
    let (mut here, mut there) = (upload(&near, &[0u8; 2]), upload(&far, &[0u8; 2]));
    assert_eq!(
        View::from_cuda(&near, &there, &[2]).unwrap_err().kind(),
        ErrorKind::Place
    );
    let mut x = ViewMut::from_cuda(&near, &mut here, &[2]).unwrap();
    let mut y = ViewMut::from_cuda(&far, &mut there, &[2]).unwrap();
    x.fill(&ix![0], 1).unwrap();
    y.fill(&ix![1], 2).unwrap();
    let error = x.assign(&ix![:], &y.view()).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("operands are on cuda:0 and on cuda:1"),
        "{error}"
    );
    assert_eq!(
        [download(&near, &here), download(&far, &there)],
        [[1, 0], [0, 2]]
    );
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn each_thread_has_its_own_per_thread_stream() {
    let context = new_stream().as_cudarc().context().clone();
    let wrap = || setitem::cuda::Stream::new(context.per_thread_stream()).unwrap();
    let ours = wrap();
    assert_eq!(ours, wrap());
    assert!(std::thread::scope(|scope| scope
        .spawn(|| wrap() != ours)
        .join()
        .unwrap()));
}
