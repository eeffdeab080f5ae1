title: The three WRS modules, added one by one
source: >-
  WRS paper, Tables 1, 2 and 4: VisDrone2019, 200 epochs at 640 px, one run each.
per_class: true
rows:
  - label: YOLOv10s
    arch: yolov10s
    paper: {P: 48.6, R: 38.6, AP50: 39.3, AP: 23.3, AP50 of pedestrian: 43, AP50 of people: 34.7,
            AP50 of bicycle: 13.2, AP50 of car: 80.3, AP50 of van: 45.7, AP50 of truck: 34.2,
            AP50 of tricycle: 27.1, AP50 of awning-tricycle: 16.6, AP50 of bus: 53.1,
            AP50 of motor: 45.6}
  - label: with C2f_WTConv
    arch: yolov10s-wt
    paper: {P: 51.4, R: 40.2, AP50: 41.8}
  - label: and RFCBAMConv
    arch: yolov10s-wt-rfcbam
    paper: {P: 53.2, R: 41.1, AP50: 42.9}
  - label: and SOEP (WRS)
    arch: yolov10s-wrs
    paper: {P: 54.6, R: 41.6, AP50: 43.6, AP: 26, AP50 of pedestrian: 47.7, AP50 of people: 37.9,
            AP50 of bicycle: 17.3, AP50 of car: 82.6, AP50 of van: 50.1, AP50 of truck: 41.2,
            AP50 of tricycle: 33.2, AP50 of awning-tricycle: 18.2, AP50 of bus: 58.8,
            AP50 of motor: 49.6}
