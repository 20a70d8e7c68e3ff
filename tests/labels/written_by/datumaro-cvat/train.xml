<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id></id>
      <name>train</name>
      <size>2</size>
      <mode>annotation</mode>
      <overlap></overlap>
      <start_frame>0</start_frame>
      <stop_frame>2</stop_frame>
      <frame_filter></frame_filter>
      <z_order>True</z_order>
      <labels>
        <label>
          <name>polyp</name>
          <attributes>
          </attributes>
        </label>
        <label>
          <name>instrument</name>
          <attributes>
          </attributes>
        </label>
      </labels>
    </task>
  </meta>
  <image id="0" name="a.jpg" width="160" height="120">
    <box label="polyp" occluded="0" outside="0" keyframe="0" xtl="40.00" ytl="30.00" xbr="80.00" ybr="90.00" z_order="0">
    </box>
    <box label="instrument" occluded="0" outside="0" keyframe="0" xtl="100.00" ytl="10.00" xbr="130.00" ybr="40.00" z_order="0">
    </box>
  </image>
  <image id="1" name="b.jpg" width="160" height="120">
    <polygon label="polyp" occluded="0" outside="0" keyframe="0" points="40.00,30.00;80.00,50.00;60.00,90.00" z_order="0">
    </polygon>
  </image>
</annotations>