//! Capture in a CUDA graph, and replay.

use setitem::cuda::Batch;
use setitem::{View, ViewMut, ix};

use crate::{capture, download, new_stream, upload};

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn a_replay_moves_on_and_stops_at_the_end() {
    let stream = new_stream();
    let (mut cache, mut token) = (upload(&stream, &[0i32; 6]), upload(&stream, &[0i32; 2]));
    let (mut position, successors) = (upload(&stream, &[0i64]), upload(&stream, &[1i64, 2, 3, 4]));
    let mut next = upload(&stream, &[0i64]);
    let graph = capture(&stream, || {
        let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[2, 3]).unwrap();
        let token = View::from_cuda(&stream, &token, &[2, 1]).unwrap();
        let mut position = ViewMut::from_cuda(&stream, &mut position, &[1]).unwrap();
        let at = position.view();
        let mut batch = Batch::at(&at).unwrap();
        batch.assign_at(&mut cache, 1, &token).unwrap();
        batch.launch().unwrap();
        // A gather stands in for the model's own kernel that adds 1.
        let mut next = ViewMut::from_cuda(&stream, &mut next, &[1]).unwrap();
        View::from_cuda(&stream, &successors, &[4])
            .unwrap()
            .gather(&ix![&at], &mut next)
            .unwrap();
        position.assign(&ix![:], &next.view()).unwrap();
    });
    assert_eq!(download(&stream, &cache), [0; 6]);
    for step in 1..=4 {
        ViewMut::from_cuda(&stream, &mut token, &[2])
            .unwrap()
            .fill(&ix![:], step)
            .unwrap();
        graph.launch().unwrap();
        assert_eq!(stream.synchronize().is_ok(), step <= 3);
    }
    assert_eq!(download(&stream, &cache), [1, 2, 3, 1, 2, 3]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn overlap_and_short_host_indices_replay() {
    let stream = new_stream();
    let mut data = upload(&stream, &[1u16, 2, 3, 4, 5]);
    let graph = capture(&stream, || {
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[5]).unwrap();
        x.assign_within(&ix![1:], &ix![:-1]).unwrap();
        x.assign_within(&ix![vec![0, 0]], &ix![3:]).unwrap();
    });
    graph.launch().unwrap();
    assert_eq!(download(&stream, &data), [4, 1, 2, 3, 4]);
    graph.launch().unwrap();
    assert_eq!(download(&stream, &data), [3, 4, 1, 2, 3]);
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn what_cannot_be_captured_is_refused_and_the_capture_goes_on() {
    let stream = new_stream();
    let (mut data, mask) = (
        upload(&stream, &[0u8; 3]),
        upload(&stream, &[true, false, true]),
    );
    let graph = capture(&stream, || {
        let mut x = ViewMut::from_cuda(&stream, &mut data, &[3]).unwrap();
        let mask = View::from_cuda(&stream, &mask, &[3]).unwrap();
        for refused in [
            x.view().to_vec().map(drop),
            stream.synchronize(),
            x.fill(&ix![vec![1i64; 1000]], 9),
            x.assign_within(&ix![&mask], &ix![1:]),
        ] {
            let cause = refused.unwrap_err().to_string();
            assert!(
                cause.ends_with("while a CUDA graph is being captured"),
                "{cause}"
            );
        }
        x.fill(&ix![&mask], 7).unwrap();
    });
    graph.launch().unwrap();
    assert_eq!(download(&stream, &data), [7, 0, 7]);
}
